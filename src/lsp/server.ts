/** The language server: shows the newest profile of a workspace in its source files. */

import { fileURLToPath } from 'node:url';
import {
  type ClientCapabilities,
  createConnection,
  MarkupKind,
  MessageType,
  ShowMessageNotification,
  TextDocumentSyncKind,
  TextDocuments,
} from 'vscode-languageserver/node';
import { TextDocument } from 'vscode-languageserver-textdocument';
import { getOrCreate } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import { printable } from '../base/escaping.ts';
import { baseName } from '../base/format.ts';
import { markdownText } from '../base/table.ts';
import { diagnostics, hoverText, inlayHints, type Markup } from './annotations.ts';
import { type FoundProfile, namedProfile, newestProfile } from './newest-profile.ts';
import { type OpenFile, openFileOf } from './open-file.ts';
import { loadProfiledFiles, type ProfiledFile } from './profiled-files.ts';

export interface ServerOptions {
  /** The profile to show, in place of the newest. */
  profile?: string;
  sourceRoots?: string[];
}

/** Watching files misses changes on the network file systems of clusters, so the server polls. */
const POLL_MS = 2000;
/** Tells a client which profile is shown, as `{ path }`. With none, `path` is absent. */
const PROFILE_NOTIFICATION = 'hotwarp/profile';

const PLAIN: Markup = { text: printable, bold: printable };
const MARKDOWN: Markup = {
  text: (words) => markdownText(printable(words)),
  bold: (words) => `**${markdownText(printable(words))}**`,
};

function pathOf(uri: string): string | undefined {
  try {
    return fileURLToPath(uri);
  } catch {
    return undefined;
  }
}

class Server {
  private readonly connection = createConnection(process.stdin, process.stdout);
  private readonly documents = new TextDocuments(TextDocument);
  private readonly openFiles = new Map<string, OpenFile | undefined>();
  private capabilities: ClientCapabilities = {};
  private roots: string[] = [];
  private lastFound?: FoundProfile;
  private shown?: { name: string; files: ProfiledFile[] };
  private firstPoll?: Promise<void>;

  constructor(private readonly options: ServerOptions) {}

  listen(): void {
    const { connection, documents } = this;
    connection.onInitialize(({ capabilities, workspaceFolders, rootUri }) => {
      const uris = workspaceFolders?.map(({ uri }) => uri) ?? (rootUri ? [rootUri] : []);
      this.capabilities = capabilities;
      this.roots = uris.flatMap((uri) => pathOf(uri) ?? []);
      return {
        serverInfo: { name: 'hotwarp' },
        capabilities: {
          textDocumentSync: TextDocumentSyncKind.Incremental,
          hoverProvider: true,
          inlayHintProvider: true,
        },
      };
    });
    connection.onInitialized(() => {
      this.firstPoll = this.poll();
    });
    connection.onHover(async ({ textDocument, position }) => {
      await this.firstPoll;
      const isMarkdown = this.capabilities.textDocument?.hover?.contentFormat?.includes(MarkupKind.Markdown);
      const file = this.openFile(textDocument.uri);
      const value = file && hoverText(file, position.line + 1, this.shown?.name ?? '', isMarkdown ? MARKDOWN : PLAIN);
      return value ? { contents: { kind: isMarkdown ? MarkupKind.Markdown : MarkupKind.PlainText, value } } : null;
    });
    connection.languages.inlayHint.on(async ({ textDocument, range }) => {
      await this.firstPoll;
      const file = this.openFile(textDocument.uri);
      return file ? inlayHints(file, range) : [];
    });
    documents.onDidChangeContent(({ document }) => this.publish(document.uri));
    documents.onDidClose(({ document }) => this.publish(document.uri));
    documents.listen(connection);
    connection.listen();
  }

  private openFile(uri: string): OpenFile | undefined {
    const document = this.documents.get(uri);
    const path = pathOf(uri);
    const { shown } = this;
    if (!document || !path || !shown) return undefined;
    return getOrCreate(this.openFiles, uri, () => openFileOf(shown.files, path, document.getText()));
  }

  private publish(uri: string): void {
    this.openFiles.delete(uri);
    const file = this.openFile(uri);
    void this.connection.sendDiagnostics({ uri, diagnostics: file ? diagnostics(file, this.shown?.name ?? '') : [] });
  }

  private async poll(): Promise<void> {
    const { profile } = this.options;
    const newest = await (profile
      ? namedProfile(profile)
      : newestProfile(this.roots.length > 0 ? this.roots : [process.cwd()]));
    if (newest?.path !== this.lastFound?.path || newest?.modifiedMs !== this.lastFound?.modifiedMs) {
      this.lastFound = newest;
      await this.show(newest?.path);
    }
    setTimeout(() => void this.poll(), POLL_MS).unref();
  }

  /** A profile that cannot be read leaves the last good one in view. */
  private async show(path: string | undefined): Promise<void> {
    const tell = (type: MessageType, message: string): void =>
      void this.connection.sendNotification(ShowMessageNotification.type, {
        type,
        message: printable(`hotwarp: ${message}`),
      });
    try {
      this.shown =
        path === undefined
          ? undefined
          : { name: baseName(path), files: await loadProfiledFiles(path, this.options.sourceRoots) };
    } catch (error) {
      return tell(MessageType.Warning, `Cannot show ${path}. ${messageOf(error)}`);
    }
    if (this.shown?.files.every(({ costs }) => costs.size === 0))
      tell(MessageType.Info, `${this.shown.name} has no figures for source lines. "hotwarp report" on it says why.`);
    for (const uri of this.documents.keys()) this.publish(uri);
    void this.connection.sendNotification(PROFILE_NOTIFICATION, { path });
    if (this.capabilities.workspace?.inlayHint?.refreshSupport)
      this.connection.languages.inlayHint.refresh().catch(() => undefined);
  }
}

/** Speaks the protocol on the standard streams until the editor leaves. */
export function serve(options: ServerOptions): void {
  new Server(options).listen();
}
