'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { ALLOWED, REJECTED, TOKEN, load, until } = require('./rig.cjs');

test('a run is sent with its project, after one query, on a kept connection', async (t) => {
  const { weir, db, run, bodies, logs } = await load(t);
  await run('w1', 'webhook');
  await run('w2', 'manual');
  const [{ requestId, ...first }, second] = bodies('admit');
  assert.deepEqual(first, { projectId: 'p1', projectType: 'team', workflowId: 'w1', mode: 'webhook' });
  assert.equal(second.mode, 'manual');
  assert.ok(requestId && requestId !== second.requestId);
  assert.equal(weir.got.admit[0].headers.authorization, `Bearer ${TOKEN}`);
  assert.ok(weir.got.admit[0].socket === weir.got.admit[1].socket);
  assert.deepEqual(db.queries, ['owners', 'owners']);
  assert.deepEqual(logs, []);
});

test("a hard stop throws Weir's message, however often it comes", async (t) => {
  const { weir, run } = await load(t);
  weir.answer.admit = () => REJECTED;
  const meta = { reason: 'limit_reached', retryAfter: 3600 };
  for (let i = 0; i < 10; i++) await assert.rejects(run(), { name: 'RateLimitExceededError', message: REJECTED.body.message, meta });
});

for (const [name, reply] of Object.entries({
  "a proxy's 429 page": { status: 429, body: '<h1>Too Many Requests</h1>' },
  "a proxy's 429 in JSON": { status: 429, body: { allowed: false, reason: 'throttled' } },
  'a rejection under another status': { ...REJECTED, status: 500 },
  'a refused token': { status: 401, body: { error: { message: `bad token ${TOKEN}` } } },
  "another server's 200": { status: 200, body: '<p>n8n is starting up</p>' },
  'a null body': { status: 200, body: null },
  'a redirect': { status: 302, headers: { location: '/login' } },
})) {
  test(`${name} lets the run through, and is logged without the token`, async (t) => {
    const { weir, run, logs } = await load(t);
    weir.answer.admit = () => reply;
    await run();
    assert.equal(logs.length, 1);
    assert.match(logs[0], new RegExp(`unchecked.*answered ${reply.status}`));
    assert.ok(!logs[0].includes(TOKEN));
  });
}

test('a soft stop is logged once a minute for a project, and for at most 50 projects', async (t) => {
  const { weir, db, clock, run, logs } = await load(t, { command: 'execute' });
  weir.answer.admit = ({ body }) => ({ status: 200, body: { allowed: true, reason: 'soft_limit', message: `over: ${body.projectId}` } });
  for (let i = 0; i < 5; i++) await run();
  assert.deepEqual(logs, ['[weir] over: p1']);
  clock.jump(60000);
  for (let i = 1; i <= 80; i++) {
    db.rows.owners = () => [{ id: `p${i}`, type: 'team' }];
    await run();
  }
  assert.equal(logs.length, 1 + 50);
});

test('a call without a workflow, or a workflow without a project, asks nothing', async (t) => {
  const { db, hooks, run, bodies } = await load(t);
  await hooks.workflow.preExecute[0].call(db.context, undefined, 'webhook');
  assert.deepEqual(db.queries, []);
  db.rows.owners = () => [];
  await run();
  assert.deepEqual(bodies('admit'), []);
});

test('of several projects the first counts, with a warning', async (t) => {
  const { db, run, bodies, logs } = await load(t);
  db.rows.owners = () => [{ id: 'a', type: 'personal' }, { id: 'b', type: 'team' }];
  await run();
  assert.equal(bodies('admit')[0].projectId, 'a');
  assert.match(logs.join(), /w1 has 2 projects/);
});

test('the look-up and the call share one deadline, and the call is hung up', async (t) => {
  const { weir, db, clock, run, logs } = await load(t, { command: 'execute' });
  let found;
  db.rows.owners = () => new Promise((resolve) => (found = resolve));
  weir.answer.admit = () => undefined;
  const running = run();
  clock.pass(1500);
  found([{ id: 'p1', type: 'team' }]);
  await until(() => weir.got.admit.length === 1);
  clock.pass(500);
  await running;
  assert.match(logs[0], /asking Weir failed: no answer in 2000 ms/);
  await until(() => weir.got.admit[0].socket.destroyed);
});

test('a look-up that ends too late asks nothing, and is not held against Weir', async (t) => {
  const { db, clock, run, bodies } = await load(t, { command: 'execute' });
  const { owners } = db.rows;
  let found;
  const slow = new Promise((resolve) => (found = resolve));
  db.rows.owners = () => slow;
  const late = Promise.all([run(), run(), run(), run()]);
  clock.pass(2000);
  await late;
  found(owners());
  await run('prompt');
  assert.deepEqual(bodies('admit').map(({ workflowId }) => workflowId), ['prompt']);
});

test('a stall of the event loop does not use up the deadline', async (t) => {
  const { weir, clock, run } = await load(t, { command: 'execute' });
  weir.answer.admit = () => REJECTED;
  const running = run();
  for (let i = 0; i < 5; i++) clock.jump(3000);
  await assert.rejects(running, { name: 'RateLimitExceededError' });
});

test("time in the queue for n8n's database does not use up the deadline, but is bounded", async (t) => {
  const { weir, db, clock, run, logs } = await load(t, { command: 'execute' });
  const finders = [];
  db.rows.owners = () => new Promise((resolve) => finders.push(resolve));
  db.pool.waitingCount = 500;
  weir.answer.admit = ({ body }) => (body.workflowId === 'found' ? REJECTED : undefined);
  const [found, unanswered, lost] = [run('found'), run('unanswered'), run('lost')];
  clock.pass(25000);
  for (const resolve of finders.slice(0, 2)) resolve([{ id: 'p1', type: 'team' }]);
  await assert.rejects(found, { name: 'RateLimitExceededError' });
  clock.pass(2000);
  await unanswered;
  assert.equal(logs.length, 1);
  clock.pass(5000);
  await lost;
});

test('a stale socket is retried once, with the same request id', async (t) => {
  const { weir, run, bodies } = await load(t);
  await Promise.all([run(), run(), run()]);
  const kept = new Set(weir.got.admit.splice(0).map(({ socket }) => socket));
  weir.answer.admit = ({ socket }) => (kept.has(socket) ? void socket.destroy() : REJECTED);
  await assert.rejects(run(), { name: 'RateLimitExceededError' });
  const [first, ...retries] = bodies('admit');
  assert.deepEqual(retries, [first]);

  weir.got.admit.length = 0;
  weir.answer.admit = ({ socket }) => void socket.destroy();
  await run();
  assert.equal(weir.got.admit.length, 2);
});

test('runs stop calling a dead service, and are checked again a second after it is back', async (t) => {
  const { weir, clock, run, bodies, logs } = await load(t);
  weir.answer.admit = () => ({ status: 502 });
  for (let i = 0; i < 100; i++) await run();
  assert.equal(weir.got.admit.length, 3);
  await clock.idle(10000);
  assert.deepEqual(bodies('admit').slice(3), Array(10).fill({ count: false }));
  assert.equal(logs.length, 2);

  weir.answer.admit = ({ body }) => (body.projectId ? REJECTED : ALLOWED);
  await clock.idle(1000);
  await assert.rejects(run(), { name: 'RateLimitExceededError' });
  assert.match(logs.at(-1), /answers again/);
});

test('neither scattered failures nor a 400 pause the checks', async (t) => {
  const { weir, run } = await load(t);
  const statuses = [500, 500, 200, 500, 500, 400, 400, 400, 200];
  weir.answer.admit = () => ({ ...ALLOWED, status: statuses[weir.got.admit.length - 1] });
  for (let i = 0; i < statuses.length; i++) await run();
  assert.equal(weir.got.admit.length, statuses.length);
});

test('a closed port, or an n8n without the usual database, lets the run through', async (t) => {
  const { weir, hooks, run, logs } = await load(t);
  weir.close();
  await run();
  await hooks.workflow.preExecute[0].call({}, { id: 'w1' }, 'webhook');
  assert.match(logs[0], /ECONNREFUSED/);
  assert.match(logs[1], /finding its project failed/);
});
