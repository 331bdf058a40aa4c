// What n8n calls. `weir hook` prints this file and those beside it as one.
'use strict';

const { preExecute } = require('./decision.cjs');
const { onReady } = require('./directory.cjs');
const { postExecute, stopFollowing, watchRequests } = require('./follow.cjs');
const { heartbeat, onStop } = require('./heartbeat.cjs');
const { role } = require('./n8n.cjs');
const { describe } = require('./plumbing.cjs');
const { connect } = require('./weir.cjs');

try {
  connect();
  watchRequests();
  module.exports = { workflow: { preExecute: [preExecute], postExecute: [postExecute] }, n8n: { ready: [onReady], stop: [onStop, stopFollowing] } };
  if (role) heartbeat(0);
} catch (error) {
  console.error(`[weir] Rate limiting is off in this process: ${describe(error)}`);
}
