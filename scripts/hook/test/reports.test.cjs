'use strict';

const assert = require('node:assert/strict');
const { hostname } = require('node:os');
const { test } = require('node:test');
const { ALLOWED, load, until } = require('./rig.cjs');

const DOWN = () => ({ status: 503 });
const DURABLE = { N8N_POLLER_DURABLE_CURSORS_ENABLED: 'true', N8N_SCHEDULER_ENABLED: 'TRUE', N8N_SCHEDULER_POLL_TRIGGERS_ENABLED: '1' };
const total = (beats) => beats.flatMap(({ unchecked }) => unchecked).reduce((sum, { runs }) => sum + runs, 0);

test('the directory is pushed when n8n is ready, and every minute', async (t) => {
  const { weir, db, clock, ready, bodies } = await load(t, { env: { WEIR_INSTANCE: 'eu' } });
  db.rows.Project = () => [{ id: 'p1', name: 'Sales', type: 'team' }, { id: 'p2', name: 'Ada', type: 'personal' }];
  db.rows.SharedWorkflow = () => [
    { id: 'w1', name: 'Le\0ads', projectId: 'p1', role: 'workflow:owner' },
    { id: 'w1', name: 'Le\0ads', projectId: 'p2', role: 'workflow:editor' },
    { id: 'w2', name: 'Of a project just deleted', projectId: 'p3', role: 'workflow:owner' },
  ];
  db.rows.User = () => [
    { email: null, role: 'global:owner', disabled: 0, projectId: 'p1' },
    { email: 'ada@example.com', role: 'global:admin', disabled: 0, projectId: 'p1' },
    { email: 'ada@example.com', role: 'global:admin', disabled: 0, projectId: 'p2' },
    { email: 'bob@example.com', role: 'global:member', disabled: 1, projectId: null },
  ];
  await ready();
  await clock.idle(59000);
  assert.equal(weir.got.directory[0].method, 'PUT');
  assert.deepEqual(bodies('directory'), [{
    instance: 'eu',
    projects: [{ id: 'p1', name: 'Sales', type: 'team', workflowCount: 1 }, { id: 'p2', name: 'Ada', type: 'personal', workflowCount: 1 }],
    workflows: [{ id: 'w1', name: 'Leads', projectId: 'p1' }],
    users: [
      { email: 'ada@example.com', role: 'global:admin', disabled: false, projectIds: ['p1', 'p2'] },
      { email: 'bob@example.com', role: 'global:member', disabled: true, projectIds: [] },
    ],
  }]);
  await clock.idle(1000);
  assert.equal(weir.got.directory.length, 2);
});

for (const entity of ['Project', 'SharedWorkflow', 'User']) {
  test(`no snapshot is pushed without ${entity}, and it is tried again soon`, async (t) => {
    const { weir, db, clock, ready } = await load(t);
    const working = db.rows[entity];
    db.rows[entity] = () => Promise.reject(new Error('connection lost'));
    await ready();
    await clock.idle(0);
    assert.equal(weir.got.directory.length, 0);
    db.rows[entity] = working;
    await clock.idle(1000);
    assert.equal(weir.got.directory.length, 1);
  });
}

test('runs of new projects bring one early push, and runs of listed ones none', async (t) => {
  const { weir, db, clock, ready, run } = await load(t);
  await ready();
  await clock.idle(0);
  await run();
  await clock.idle(5000);
  assert.equal(weir.got.directory.length, 1);
  for (const id of ['p2', 'p3', 'p2']) {
    db.rows.owners = () => [{ id, type: 'team' }];
    await run();
  }
  await clock.idle(5000);
  assert.equal(weir.got.directory.length, 2);
});

for (const [command, role] of [['start', 'main'], ['webhook', 'webhook'], ['worker', 'worker']]) {
  test(`an idle ${role} process beats at its start and every 30 s`, async (t) => {
    const { clock, bodies } = await load(t, { command, env: DURABLE });
    await clock.idle(59000);
    const [first] = bodies('heartbeat');
    const beat = {
      instance: 'default', process: first.process, host: hostname(), role, n8nVersion: first.n8nVersion, hookVersion: '1',
      durableCursors: true, enforcing: true, stopping: false, unchecked: [],
    };
    assert.match(first.process, /^[0-9a-f-]{36}$/);
    assert.deepEqual(bodies('heartbeat'), [{ ...beat, sequence: 1 }, { ...beat, sequence: 2 }]);
  });
}

test('a one-off command checks its runs and reports nothing', async (t) => {
  const { weir, clock, run, stop } = await load(t, { command: 'execute' });
  await run();
  await clock.idle(61000);
  await stop();
  assert.deepEqual(Object.values(weir.got).map(({ length }) => length), [1, 0, 0, 0]);
});

test('unchecked runs are tallied by quarter hour, and a list is resent unchanged until it is taken', async (t) => {
  const { weir, db, clock, run, bodies } = await load(t);
  const { heartbeat } = weir.answer;
  weir.answer.admit = () => ({ status: 200, body: { allowed: true, counted: false, reason: 'fail_open' } });
  await run('answered');
  Object.assign(weir.answer, { admit: DOWN, heartbeat: DOWN });
  for (let i = 0; i < 5; i++) await run();
  await clock.idle(0);
  clock.jump(15 * 60000);
  db.rows.owners = () => Promise.reject(new Error('connection lost'));
  await run('w2', 'trigger');
  await clock.idle(10000);
  Object.assign(weir.answer, { admit: () => ALLOWED, heartbeat });
  await clock.idle(3000);

  const [first, ...rest] = bodies('heartbeat');
  const last = rest.pop();
  assert.deepEqual(first.unchecked, [{ projectId: 'p1', workflowId: 'w1', mode: 'webhook', at: '2027-01-04T07:15:00.000Z', runs: 5 }]);
  assert.ok(rest.length > 2);
  for (const resent of rest) assert.deepEqual(resent, first);
  assert.equal(last.sequence, first.sequence + 1);
  assert.deepEqual(last.unchecked, [{ projectId: null, workflowId: 'w2', mode: 'trigger', at: '2027-01-04T07:30:00.000Z', runs: 1 }]);
});

test('a long outage keeps a bounded table, and loses no run from the total', async (t) => {
  const { weir, db, clock, run, bodies } = await load(t);
  db.queries.push = () => {};
  weir.answer.admit = DOWN;
  for (let i = 0; i < 52000; i++) await run(`w${i}`);
  await clock.idle(15000);
  assert.equal(total(bodies('heartbeat')), 52000);
  assert.deepEqual(bodies('heartbeat').map(({ unchecked }) => unchecked.length), [...Array(10).fill(5000), 1]);
});

test('every unchecked run is reported once, whichever beats and replies are lost', async (t) => {
  let seed = 7;
  const chance = (p) => (seed = (seed * 48271) % 2147483647) / 2147483647 < p;
  const { weir, clock, run, stop } = await load(t);
  const taken = new Map();
  let lossy = true;
  weir.answer.admit = DOWN;
  weir.answer.heartbeat = ({ body }) => {
    if (lossy && chance(0.3)) return DOWN();
    if (!taken.has(body.sequence)) taken.set(body.sequence, body);
    return lossy && chance(0.3) ? DOWN() : { status: 204 };
  };
  for (let i = 0; i < 200; i++) {
    await run(`w${i % 7}`);
    if (chance(0.3)) await clock.idle(1000);
  }
  lossy = false;
  await stop();
  assert.equal(total([...taken.values()]), 200);
});

test('a clean stop is reported, but not waited on for more than half a second', async (t) => {
  const { weir, clock, stop, bodies } = await load(t);
  await clock.idle(0);
  weir.answer.heartbeat = () => undefined;
  const stopped = stop();
  await until(() => weir.got.heartbeat.length === 2);
  clock.pass(500);
  await stopped;
  assert.equal(bodies('heartbeat')[1].stopping, true);
});

test('cursors are not reported durable with the service that they depend on turned off', async (t) => {
  const { clock, bodies } = await load(t, { env: { ...DURABLE, N8N_USE_WORKFLOW_PUBLICATION_SERVICE: 'false' } });
  await clock.idle(0);
  assert.equal(bodies('heartbeat')[0].durableCursors, false);
});
