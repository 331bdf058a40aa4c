// The hook's settings, and its manners in a real process.
'use strict';

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { createServer } = require('node:net');
const { once } = require('node:events');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { test } = require('node:test');
const { promisify } = require('node:util');
const { HOOK, REJECTED, TOKEN, load, mockWeir } = require('./rig.cjs');

function tempFile(t, content) {
  const folder = mkdtempSync(join(tmpdir(), 'weir-hook-'));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'file'), content);
  return join(folder, 'file');
}

for (const [env, cause] of [
  [{ WEIR_URL: undefined }, /WEIR_URL is not set/],
  [{ WEIR_URL: 'weir:8080' }, /not an http or https URL/],
  [{ WEIR_URL: 'http://user:hunter2@' }, /not an http or https URL/],
  [{ WEIR_HOOK_TOKEN: '' }, /WEIR_HOOK_TOKEN is not set/],
  [{ WEIR_HOOK_TOKEN: '', WEIR_HOOK_TOKEN_FILE: join(__dirname, 'missing') }, /no such file.*missing/],
]) {
  test(`a bad setting logs one error and leaves the hook off: ${cause.source}`, async (t) => {
    const { clock, hooks, logs } = await load(t, { env });
    await clock.idle(1000);
    assert.deepEqual(hooks, {});
    assert.equal(logs.length, 1);
    assert.match(logs[0], cause);
    assert.doesNotMatch(logs[0], /hunter2/);
  });
}

test('the URL may have a prefix, and the token may be the first in a file', async (t) => {
  const WEIR_HOOK_TOKEN_FILE = tempFile(t, 'new-token, old-token\r\n');
  const { weir, run } = await load(t, { env: ({ url }) => ({ WEIR_URL: `${url}/weir/`, WEIR_HOOK_TOKEN: '', WEIR_HOOK_TOKEN_FILE }) });
  await run();
  assert.equal(weir.got.admit[0].url, '/weir/v1/admit');
  assert.equal(weir.got.admit[0].headers.authorization, 'Bearer new-token');
});

test('an https URL is spoken to in TLS', async (t) => {
  let firstByte;
  const server = createServer((socket) => socket.once('data', (data) => ((firstByte = data[0]), socket.destroy())));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  const { run } = await load(t, { env: { WEIR_URL: `https://127.0.0.1:${server.address().port}` } });
  await run();
  assert.equal(firstByte, 0x16, 'a TLS handshake record');
});

test('a token that cannot be sent lets runs through, and stays out of the log', async (t) => {
  const { run, logs } = await load(t, { env: { WEIR_HOOK_TOKEN: 'hunter2\nhunter2' } });
  await run();
  assert.match(logs.join(), /Invalid character in header/);
  assert.doesNotMatch(logs.join(), /hunter2/);
});

for (const [value, enforcing] of [['false', false], ['FALSE', true], ['0', true]]) {
  test(`RATE_LIMIT_ENFORCEMENT_ENABLED=${value} leaves enforcing ${enforcing}`, async (t) => {
    const { weir, clock, run, bodies } = await load(t, { env: { RATE_LIMIT_ENFORCEMENT_ENABLED: value } });
    await run();
    await clock.idle(0);
    assert.equal(weir.got.admit.length, enforcing ? 1 : 0);
    assert.equal(bodies('heartbeat')[0].enforcing, enforcing);
    assert.equal(bodies('heartbeat')[0].durableCursors, false);
  });
}

/** Runs the hook once in a process of its own, which must end by itself, and returns what came of the run. */
async function runInProcess(t, weir) {
  const script = tempFile(t, `
    const hooks = require(${JSON.stringify(HOOK)});
    const { context } = require(${JSON.stringify(require.resolve('./rig.cjs'))}).mockDatabase();
    hooks.n8n.ready[0].call(context);
    hooks.workflow.preExecute[0].call(context, { id: 'w1' }, 'webhook')
      .then(() => console.log('ran'), (error) => console.log(error.name));`);
  const env = { WEIR_URL: weir.url, WEIR_HOOK_TOKEN: TOKEN };
  const { stdout } = await promisify(execFile)(process.execPath, [script], { env, timeout: 40000 });
  return stdout.trim();
}

test('a process ends by itself with reports unanswered and a connection kept', async (t) => {
  const weir = await mockWeir(t);
  Object.assign(weir.answer, { admit: () => REJECTED, heartbeat: () => undefined, directory: () => undefined });
  assert.equal(await runInProcess(t, weir), 'RateLimitExceededError');
});

test('a process lives until the deadline lets its run through', async (t) => {
  const weir = await mockWeir(t);
  weir.answer.admit = () => undefined;
  assert.equal(await runInProcess(t, weir), 'ran');
});

test('a connection reset in the middle of a reply does not end the process', async (t) => {
  const weir = await mockWeir(t);
  weir.answer.admit = ({ socket }) => {
    socket.write('HTTP/1.1 429 Too Many Requests\r\ncontent-length: 99\r\n\r\n{"allowed":');
    setTimeout(() => socket.resetAndDestroy(), 50);
  };
  assert.equal(await runInProcess(t, weir), 'ran');
});
