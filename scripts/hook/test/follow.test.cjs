'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const http = require('node:http');
const { test } = require('node:test');
const { REJECTED, load, until } = require('./rig.cjs');

const ticket = (letter) => letter.repeat(43);

/** Starts a stand-in for n8n's webhook route. Resolves to a function that posts to it. */
async function webhook(t, handle) {
  const server = http.createServer((request, response) => handle(request, response).catch(() => {}).then(() => response.end()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return (headers) => fetch(`http://127.0.0.1:${server.address().port}`, { method: 'POST', headers });
}

async function start(t, options) {
  const hook = await load(t, options);
  const { preExecute: [pre], postExecute: [post] } = hook.hooks.workflow;
  const reported = async (count) => {
    await until(() => hook.weir.got.executions.length >= count, () => hook.clock.jump(100));
    return hook.bodies('executions')[count - 1].executions;
  };
  return { ...hook, post, reported, pre: (workflow, mode = 'webhook') => pre.call(hook.db.context, workflow, mode) };
}

test('each delivery is marked and stamped with its own ticket, which the workflow never sees', async (t) => {
  const hook = await start(t);
  const shared = {};
  const stamped = {};
  const send = await webhook(t, async ({ headers }) => {
    const workflow = { id: 'w1', settings: shared };
    await hook.pre(workflow);
    stamped[headers.name] = [workflow.settings.weirTicket, headers['x-weir-ticket']];
  });
  const answers = await Promise.all([...'abc'].map((name) => send({ name, 'x-weir-ticket': ticket(name) })));
  const plain = await send({ name: 'plain' });
  for (const name of 'abc') assert.deepEqual(stamped[name], [ticket(name), undefined]);
  assert.deepEqual(['run', 'project-id', 'workflow-id'].map((name) => answers[0].headers.get(`x-weir-${name}`)), ['followed', 'p1', 'w1']);
  assert.deepEqual([stamped.plain[0], plain.headers.get('x-weir-run'), shared], [undefined, null, {}]);
});

test('a sub-workflow, a retry and a second run of one request carry no ticket', async (t) => {
  const hook = await start(t, { env: { RATE_LIMIT_ENFORCEMENT_ENABLED: 'false' } });
  const tickets = [];
  const send = await webhook(t, async () => {
    for (const mode of ['integrated', 'retry', 'webhook', 'webhook']) {
      const workflow = { id: 'w1', settings: { weirTicket: 'stale' } };
      await hook.pre(workflow, mode);
      tickets.push(workflow.settings.weirTicket);
    }
  });
  await send({ 'x-weir-ticket': ticket('a') });
  assert.deepEqual(tickets, [undefined, undefined, ticket('a'), undefined]);
});

test('a rejection is marked, or reported if n8n has answered already', async (t) => {
  const hook = await start(t);
  hook.weir.answer.admit = () => REJECTED;
  const send = await webhook(t, async ({ headers }, response) => {
    const decision = hook.pre({ id: 'w1', settings: {} });
    if (headers.early) response.end();
    await decision;
  });
  assert.equal((await send({ 'x-weir-ticket': ticket('a') })).headers.get('x-weir-run'), 'rejected');
  assert.equal((await send({ 'x-weir-ticket': ticket('b'), early: '1' })).headers.get('x-weir-run'), 'followed');
  await until(() => hook.weir.got.admit.length === 2);
  assert.deepEqual(await hook.reported(1), [{ ticket: ticket('b'), status: 'rejected', projectId: 'p1', workflowId: 'w1' }]);
});

test('an n8n that calls the hook after its answer is followed, and a run that never comes is reported', async (t) => {
  const hook = await start(t, { env: { N8N_PRE_EXECUTE_ERROR_CREATES_EXECUTION: 'true' } });
  const settings = {};
  const send = await webhook(t, async ({ headers }, response) => {
    response.end();
    if (headers.run) await hook.pre({ id: 'w1', settings });
  });
  assert.equal((await send({ 'x-weir-ticket': ticket('a'), run: '1' })).headers.get('x-weir-run'), 'expected');
  assert.equal(settings.weirTicket, ticket('a'));
  await send({ 'x-weir-ticket': ticket('b') });
  assert.deepEqual(await hook.reported(1), [{ ticket: ticket('b'), status: 'unseen' }]);
});

test('a report is kept until Weir takes it, and other runs are not reported', async (t) => {
  const hook = await start(t);
  hook.weir.answer.executions = () => ({ status: hook.weir.got.executions.length === 1 ? 503 : 204 });
  await hook.post({ status: 'success' }, { settings: {} }, '1');
  await hook.post(undefined, undefined, '2');
  await hook.post({ status: 'error', data: { resultData: { lastNodeExecuted: 'Charge' } } }, { settings: { weirTicket: ticket('a') } }, '3');
  assert.deepEqual(await hook.reported(2), [{ ticket: ticket('a'), status: 'error', executionId: '3', node: 'Charge' }]);
});

test('a run that ends while n8n stops waits for its report', async (t) => {
  const hook = await start(t);
  await hook.hooks.n8n.stop[1]();
  await hook.post({ status: 'success' }, { settings: { weirTicket: ticket('a') } }, '1');
  assert.equal(hook.bodies('executions')[0].executions[0].status, 'success');
});
