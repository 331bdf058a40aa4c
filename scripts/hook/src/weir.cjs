// Calls to Weir.
'use strict';

const { once } = require('node:events');
const { readFileSync } = require('node:fs');
const { text } = require('node:stream/consumers');
const { env } = require('./n8n.cjs');
const { SECOND } = require('./plumbing.cjs');

/** @typedef {{ status?: number, retryAfter?: string, body: any }} Reply */

/** @type {{ http: typeof import('node:http') | typeof import('node:https'), agent: import('node:http').Agent, token: string, base: string }} */
let weir;

/** Reads the settings. No error quotes the URL, which may hold a password. */
function connect() {
  const address = env.WEIR_URL?.trim();
  if (!address) throw new Error('WEIR_URL is not set');
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new Error('WEIR_URL is not an http or https URL');
  const tokens = env.WEIR_HOOK_TOKEN || (env.WEIR_HOOK_TOKEN_FILE && readFileSync(env.WEIR_HOOK_TOKEN_FILE, 'utf8'));
  // During a rotation the service takes a list, and n8n may be given the same value.
  const token = tokens?.split(',')[0].trim();
  if (!token) throw new Error('WEIR_HOOK_TOKEN is not set');
  const url = new URL(address);
  const http = url.protocol === 'https:' ? require('node:https') : require('node:http');
  const agent = new http.Agent({ keepAlive: true, timeout: 45 * SECOND });
  weir = { http, agent, token, base: url.origin + url.pathname.replace(/\/+$/, '') };
}

/**
 * Every call is safe to repeat, so one that meets a kept-alive socket which the
 * other side has closed is sent once more, on a connection of its own.
 * @param {string} method @param {string} path @param {object} payload @param {AbortSignal} signal
 * @param {(reply: Reply) => boolean} expected Any other reply is an error.
 * @returns {Promise<Reply>}
 */
async function call(method, path, payload, signal, expected = ({ status }) => status === 204) {
  const headers = { authorization: `Bearer ${weir.token}`, 'content-type': 'application/json' };
  /** @param {typeof weir.agent | false} agent @returns {Promise<import('node:http').IncomingMessage[]>} */
  function send(agent) {
    const request = weir.http.request(weir.base + path, { method, headers, agent, signal });
    // The empty listener takes errors that follow the response, which would otherwise end n8n.
    request.on('socket', (socket) => socket.unref()).on('error', () => {}).end(JSON.stringify(payload));
    return once(request, 'response').catch((error) =>
      request.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(error.code) ? send(false) : Promise.reject(error));
  }
  const [response] = await send(weir.agent);
  const body = await text(response).then(JSON.parse).catch(() => undefined);
  const reply = { status: response.statusCode, retryAfter: response.headers['retry-after'], body };
  if (expected(reply)) return reply;
  const detail = JSON.stringify(body?.error?.message ?? 'not a reply from Weir').replaceAll(weir.token, '***');
  throw Object.assign(new Error(`${weir.base} answered ${reply.status}: ${detail.slice(0, 200)}`), { status: reply.status });
}

/** Resolves only to a decision of Weir's: a proxy's 429 is none. @param {object} run @param {AbortSignal} signal */
const admit = (run, signal) => call('POST', '/v1/admit', run, signal, ({ status, body }) =>
  status === 429 ? body?.allowed === false && body.reason === 'limit_reached' : status === 200 && body?.allowed === true);

module.exports = { admit, call, connect };
