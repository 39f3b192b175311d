/** The viewer as one HTML document, whose policy lets it run its own script and reach nothing but its server. */

import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { packageFile } from '../../base/package-files.ts';
import type { EmbeddedProfile } from '../protocol/queries.ts';

const ICON = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M1 2h7v3H1zM1 11h4v3H1z" fill="#8b93a1"/><path d="M1 6.5h14v3H1z" fill="#ea580c"/></svg>',
)}`;

const built = (name: string): string => readFileSync(packageFile(`dist/page/${name}`), 'utf8');
const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** An HTML parser ends a script at its closing tag, and replaces each NUL, after which the script's hash would differ. */
function escapeScript(script: string): string {
  return script.replace(/<(?=\/?script|!--)/gi, '\\x3c').replaceAll('\0', '\\x00');
}

/** The viewer's page, which needs no server if it has a profile in it. */
export function pageDocument(profile?: EmbeddedProfile): string {
  const script = escapeScript(built('page.js'));
  const style = built('page.css');
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    'img-src data:',
    `connect-src ${profile ? 'data:' : "'self'"}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  const packed = profile && gzipSync(JSON.stringify(profile)).toString('base64');
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>hotwarp</title>
<link rel="icon" href="${ICON}">
<style>${style}</style>
<body>
<noscript>The hotwarp viewer needs JavaScript.</noscript>
<div id="app"></div>
${packed ? `<script type="application/gzip" id="profile">${packed}</script>` : ''}
<script>${script}</script>
</html>
`;
}
