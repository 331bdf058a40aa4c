// The directory: n8n's projects, workflows and users, which Weir has no other way to learn.
'use strict';

const { instance, n8n, role, select } = require('./n8n.cjs');
const { SECOND, job, within } = require('./plumbing.cjs');
const { call } = require('./weir.cjs');

/** Projects that were in the last snapshot, or have asked for the next. @type {Set<string>} */
let listed = new Set();

async function snapshot() {
  const shares = await select('SharedWorkflow', { id: 'w.id', name: 'w.name', projectId: 't.projectId', role: 't.role' })
    .innerJoin('t.workflow', 'w').getRawMany();
  const members = await select('User', { email: 't.email', role: 'r.slug', disabled: 't.disabled', projectId: 'm.projectId' })
    .innerJoin('t.role', 'r').leftJoin('t.projectRelations', 'm').getRawMany();
  // Read last, so that a project made meanwhile is not missing for the rows above.
  const rows = await select('Project', { id: 't.id', name: 't.name', type: 't.type' }).getRawMany();
  // SQLite stores NUL in a name. Weir cannot, and would refuse the whole snapshot.
  for (const row of [...shares, ...rows]) row.name = row.name.replaceAll('\0', '');
  const [projects, users] = [new Map(), new Map()];
  const workflows = [];
  for (const row of rows) projects.set(row.id, { ...row, workflowCount: 0 });
  for (const { role, ...workflow } of shares) {
    if (!projects.has(workflow.projectId)) continue;
    projects.get(workflow.projectId).workflowCount++;
    if (role === 'workflow:owner') workflows.push(workflow);
  }
  for (const { email, role, disabled, projectId } of members) {
    if (!email) continue; // The owner, until n8n has been set up.
    if (!users.has(email)) users.set(email, { email, role, disabled: Boolean(disabled), projectIds: [] });
    if (projects.has(projectId)) users.get(email).projectIds.push(projectId);
  }
  return { instance, projects: [...projects.values()], workflows, users: [...users.values()] };
}

// A worker never gets n8n.ready, and pushes only on meeting a project that is new to it.
const pushDirectory = job('Sending the directory', 30 * SECOND, () => within(60 * SECOND, async (signal) => {
  const directory = await snapshot();
  await call('PUT', '/v1/directory', directory, signal);
  listed = new Set(directory.projects.map(({ id }) => id));
  return n8n.ready ? 60 * SECOND : Infinity;
}));

/** Sends the directory soon if Weir may not know the project. @param {string} projectId */
function announce(projectId) {
  if (!role || listed.has(projectId)) return;
  listed.add(projectId);
  pushDirectory(2 * SECOND);
}

/** @this {import('./n8n.cjs').Context} */
async function onReady() {
  n8n.db = this.dbCollections?.Workflow?.manager;
  n8n.ready = true;
  pushDirectory(0);
}

module.exports = { announce, onReady, pushDirectory };
