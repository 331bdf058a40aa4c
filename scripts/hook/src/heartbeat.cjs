// The heartbeat, which tells Weir that this process lives and which runs went ahead unchecked.
'use strict';

const { randomUUID } = require('node:crypto');
const { hostname } = require('node:os');
const { enforcing, env, instance, n8nVersion, role } = require('./n8n.cjs');
const { SECOND, describe, job, warn, within } = require('./plumbing.cjs');
const { call } = require('./weir.cjs');

/** @typedef {{ projectId: string | null, workflowId: string, mode: string, at: string, runs: number }} Tally */

const QUARTER_HOUR = 900 * SECOND;
const TALLIES_PER_BEAT = 5000;
const TALLIES_KEPT = 50000;

const durableCursors = ['N8N_POLLER_DURABLE_CURSORS_ENABLED', 'N8N_SCHEDULER_ENABLED', 'N8N_SCHEDULER_POLL_TRIGGERS_ENABLED']
  .every((name) => /^(true|1)$/i.test(env[name] ?? '')) && !/^(false|0)$/i.test(env.N8N_USE_WORKFLOW_PUBLICATION_SERVICE ?? '');
const identity = { instance, process: randomUUID(), role, n8nVersion, hookVersion: '1', durableCursors, enforcing };
/** @type {Map<string, Tally>} */
const tallies = new Map();
/** Resent unchanged until Weir takes it, so that it counts once. @type {{ sequence: number, unchecked: Tally[] } | undefined} */
let unacknowledged;
let sequence = 0;
let stopping = false;

/** Notes a run that went ahead unchecked. @param {string | null} projectId @param {string} workflowId @param {string} mode */
function tally(projectId, workflowId, mode) {
  const at = new Date(Math.floor(Date.now() / QUARTER_HOUR) * QUARTER_HOUR).toISOString();
  let key = [projectId, workflowId, mode, at].join();
  // Once the table is full, only a total per mode grows.
  if (!tallies.has(key) && tallies.size >= TALLIES_KEPT) [key, projectId, workflowId] = [mode, null, ''];
  const entry = tallies.get(key) ?? { projectId, workflowId, mode, at, runs: 0 };
  entry.runs++;
  tallies.set(key, entry);
}

/** @param {AbortSignal} signal */
async function beat(signal) {
  if (!unacknowledged) {
    const oldest = [...tallies].slice(0, TALLIES_PER_BEAT);
    for (const [key] of oldest) tallies.delete(key);
    unacknowledged = { sequence: ++sequence, unchecked: oldest.map(([, entry]) => entry) };
  }
  const list = unacknowledged;
  await call('POST', '/v1/heartbeat', { ...identity, host: hostname(), stopping, ...list }, signal);
  if (unacknowledged === list) unacknowledged = undefined;
}

const heartbeat = job('The heartbeat', 5 * SECOND, async () => {
  await within(5 * SECOND, beat);
  return tallies.size > 0 ? SECOND : 30 * SECOND;
});

async function onStop() {
  stopping = true;
  if (!role) return;
  await within(SECOND / 2, async (signal) => {
    do await beat(signal);
    while (tallies.size > 0);
  }, { awaited: true }).catch((error) => warn('stop', `The last heartbeat failed: ${describe(error)}`));
}

module.exports = { heartbeat, onStop, tally };
