/** Keeps other users and other web pages out: the server can start programs. */

import { timingSafeEqual } from 'node:crypto';
import { hostname, networkInterfaces } from 'node:os';
import type { MiddlewareHandler } from 'hono';

const LOOPBACK_NAMES = ['localhost', '127.0.0.1', '[::1]'];

export const hostInUrl = (host: string): string => (host.includes(':') ? `[${host}]` : host);
export const isLoopback = (host: string): boolean => LOOPBACK_NAMES.includes(hostInUrl(host));
export const isEveryAddress = (host: string): boolean => host === '0.0.0.0' || host === '::';

function namesOf(host: string): Set<string> {
  const addresses = Object.values(networkInterfaces()).flatMap((interfaceInfos = []) =>
    interfaceInfos.map(({ address }) => address),
  );
  const names = isEveryAddress(host) ? [hostname(), ...addresses] : [host];
  return new Set([...LOOPBACK_NAMES, ...names.map((name) => hostInUrl(name).toLowerCase())]);
}

export function isSecret(given: string, secret: string): boolean {
  const a = Buffer.from(given);
  const b = Buffer.from(secret);
  return a.length === b.length && timingSafeEqual(a, b);
}

/** Any port will do in Host, since a tunnel may change it. A page that rebinds its own name to us fails on the name. */
export function ownPagesOnly(listenHost: string): MiddlewareHandler {
  const names = namesOf(listenHost);
  return async (context, next) => {
    const host = (context.req.header('host') ?? '').toLowerCase();
    const origin = context.req.header('origin');
    if (!names.has(host.replace(/:\d+$/, '')))
      return context.text('Refused: this server does not go by that name.\n', 403);
    if (origin !== undefined && origin.toLowerCase() !== `http://${host}`)
      return context.text('Refused: the request came from another site.\n', 403);
    await next();
    context.header('Cache-Control', 'no-store');
    context.header('Content-Security-Policy', "frame-ancestors 'none'");
    context.header('Cross-Origin-Resource-Policy', 'same-origin');
    context.header('X-Content-Type-Options', 'nosniff');
  };
}
