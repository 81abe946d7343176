// The members of a cluster, and where its processors run.

import { removalButton } from './actions.js';
import { h } from './dom.js';
import { count, number } from './format.js';
import { empty, heading, pill, processorLink, section, table } from './parts.js';

// ailing returns the members that are known to be in trouble.
export const ailing = (cluster) => (cluster?.leader ? cluster.members.filter((m) => !m.reachable || m.problem) : []);

export const clusterPage = () => ({
  title: 'Cluster', tab: 'cluster',
  view(status) {
    const { cluster } = status;
    if (!cluster) return [heading('Cluster'), empty(status.clusterError ?? 'This app runs on one machine.')];
    return [
      heading(headline(cluster), [cluster.leader && `${cluster.leader} leads in term ${cluster.term}. ${margin(cluster)} `, `As seen from ${cluster.node}.`]),
      cluster.problem && h('p.problem', cluster.problem),
      section('Members', table([
        { title: 'Member', style: 'lead', cell: (m) => [h('strong', m.name), m.name === cluster.node && h('span.note', 'this node')] },
        { title: 'State', cell: (m) => pill(stateOf(cluster, m)) },
        { title: 'Address', cell: (m) => h('code', m.address) },
        { title: 'Votes', cell: (m) => (m.voter ? 'yes' : 'not yet') },
        { title: 'Lag', style: 'figure', cell: (m) => m.lag > 0 && number(m.lag) },
        { title: 'Problem', style: 'prose', cell: (m) => m.problem && h('p.error', m.problem) },
        { title: '', style: 'controls', cell: (m) => h('div.actions', removalButton(status, m)) },
      ], cluster.members, (m) => m.name)),
      cluster.leases.length > 0 && section('Leases', table([
        { title: 'Processor', style: 'lead', cell: (lease) => processorLink(lease.name) },
        { title: 'Node', cell: (lease) => lease.node || pill('unassigned') },
        { title: 'Instance', cell: (lease) => lease.instance },
        { title: 'Token', style: 'figure', cell: (lease) => number(lease.token) },
      ], cluster.leases, (lease) => lease.name)),
    ];
  },
});

function headline(cluster) {
  const inTrouble = ailing(cluster).length;
  if (!cluster.leader) return 'This node has no leader';
  if (inTrouble === 0) return 'Every member is reachable';
  return `${inTrouble} of ${count(cluster.members.length, 'member')} ${inTrouble === 1 ? 'needs' : 'need'} attention`;
}

function margin({ members }) {
  const voters = members.filter((m) => m.voter);
  const spare = voters.filter((m) => m.reachable).length - (Math.floor(voters.length / 2) + 1);
  return spare > 0 ? `Writes go on if ${count(spare, 'more voter')} ${spare === 1 ? 'is' : 'are'} lost.` : 'Writes stop if one more voter is lost.';
}

function stateOf(cluster, member) {
  if (!cluster.leader) return 'unknown';
  if (!member.reachable) return 'unreachable';
  if (member.problem) return 'failing';
  if (member.name === cluster.leader) return 'leader';
  return member.voter ? 'reachable' : 'catching up';
}
