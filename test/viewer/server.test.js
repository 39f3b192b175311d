// The server behind `hotwarp view`: whom it answers, and what it makes of the form.

import { request } from 'node:http';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readForm } from '../../dist/viewer/server/form-command.js';
import { serveViewer } from '../../dist/viewer/server/server.js';
import { startViewer, ZOO } from '../support/browser.js';
import { hotwarp } from '../support/run.js';

let viewer;
beforeAll(async () => {
  viewer = await serveViewer([ZOO]);
});
afterAll(() => viewer.close());

/** Unlike fetch, it sends the path and the Host as they are. A path without a leading slash is below the secret one. */
function send(path, { method = 'GET', headers, body } = {}) {
  const whole = path.startsWith('/') ? path : new URL(viewer.url).pathname + path;
  return new Promise((resolve, reject) => {
    const onResponse = async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, text: (await response.toArray()).join('') });
    request({ host: '127.0.0.1', port: viewer.port, path: whole, method, headers }, onResponse)
      .on('error', reject)
      .end(body);
  });
}

const ROUTES = [
  ['GET', ''],
  ['GET', 'session'],
  ['POST', 'profiles/0/report'],
  ['PUT', 'drops/1?name=a'],
  ['POST', 'recording'],
  ['DELETE', 'recording'],
];

test.for(ROUTES)('%s /%s is refused with a wrong token, Host or Origin', async ([method, path]) => {
  const secret = new URL(viewer.url).pathname.slice(1, -1);
  const wrong = [
    send(`/${path}`, { method }),
    send(`/${secret.slice(1)}x/${path}`, { method }),
    send(path, { method, headers: { host: `other.example:${viewer.port}` } }),
    send(path, { method, headers: { host: 'localhost.other.example' } }),
    ...['http://other.example', 'http://127.0.0.1:1', 'null'].map((origin) =>
      send(path, { method, headers: { origin } }),
    ),
  ];
  expect((await Promise.all(wrong)).map(({ status, text }) => `${status} ${text.slice(0, 7)}`)).toEqual(
    wrong.map(() => '403 Refused'),
  );
});

test('it listens on loopback, and answers its own page through a tunnel on another port', async () => {
  expect(viewer.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\w-]{24}\/$/);
  const { status, headers } = await send('session', { headers: { host: 'localhost:9', origin: 'http://localhost:9' } });
  expect([status, headers['content-security-policy']]).toEqual([200, "frame-ancestors 'none'"]);
});

test('the address that a browser is given works once', async () => {
  const { pathname } = new URL(viewer.oneTimeUrl);
  expect((await send(pathname)).headers.location).toBe(new URL(viewer.url).pathname);
  expect((await send(pathname)).status).toBe(403);
});

test('no request names a file to read or to write', async () => {
  for (const path of ['package.json', 'profiles/0/../../manifest.json', '..%2fpackage.json'])
    expect((await send(path)).status).toBe(404);
  expect((await send('profiles/0/close', { method: 'POST', body: 'null' })).status).toBe(404);
  expect(
    (await send('profiles/0/code', { method: 'POST', body: JSON.stringify(`${ZOO}/manifest.json`) })).text,
  ).toMatch('no kernel named');
  for (const name of ['../a', '/a', 'a/../../b', ''])
    expect((await send(`drops/1?name=${encodeURIComponent(name)}`, { method: 'PUT', body: 'x' })).text).toMatch(
      "cannot be a file's name",
    );
  expect((await send('drops/..%2fa?name=a', { method: 'PUT', body: 'x' })).text).toMatch('malformed');
  expect(
    (await send('profiles/0/event', { method: 'POST', body: '{"lane": 0, "startNs": "0 OR true"}' })).text,
  ).toMatch('malformed at \\"startNs');
});

test('over SSH it prints the tunnel, and a port in use is named', async () => {
  const { printed, url, stop } = await startViewer([], {
    env: { SSH_CONNECTION: '192.0.2.1 50000 192.0.2.7 2222', USER: 'user' },
  });
  const { port } = new URL(url);
  const second = await hotwarp(['view', '--no-open', '--port', port]);
  await stop();
  expect(printed).toMatch(`ssh -N -p 2222 -L ${port}:127.0.0.1:${port} user@192.0.2.7`);
  expect([second.status, second.stderr]).toEqual([2, expect.stringContaining(`Port ${port} is in use`)]);
});

const form = (fields) => readForm({ program: 'app', arguments: '', folder: '.', environment: '', ...fields });

test('the form groups words by quotes, and expands nothing', () => {
  const { command, variables } = form({
    arguments: String.raw`-n "two words" 'a"b' $HOME * a\ b "" '>'`,
    environment: '# note\r\nexport A="x y"\r\n\r\nB=1=2\r\n',
  });
  expect(command).toEqual(['app', '-n', 'two words', 'a"b', '$HOME', '*', 'a b', '', '>']);
  expect(variables).toEqual({ A: 'x y', B: '1=2' });
});

test.for([
  [{ program: ' ' }, 'Name the program'],
  [{ arguments: '"open' }, 'not closed'],
  [{ arguments: 'a > out.txt' }, 'needs a shell'],
  [{ environment: 'A 1' }, 'not NAME=VALUE'],
  [{ folder: 'no-such-folder' }, 'There is no folder'],
])('the form refuses %j', ([fields, message]) => {
  expect(() => form(fields)).toThrow(message);
});
