import { expect, it } from 'vitest';
import { containerOf } from '../../../src/proc/cgroup.js';

const [ID, OTHER, NODE] = ['a1', 'b2', 'c3'].map((pair) => pair.repeat(32)) as [string, string, string];
const KNOWN = new Set([ID, OTHER]);
const POD = 'pod5d1c7a52-0b7e-4f43-9c11-3f6f0c2d8e90';
const OTHER_POD = 'pod00000000-0000-4000-8000-000000000000';
const FOUND = { podUid: POD.slice('pod'.length), containerId: ID };
const SLICE = `kubepods-burstable-${POD.replaceAll('-', '_')}.slice`;
const SYSTEMD = `/kubepods.slice/kubepods-burstable.slice/${SLICE}`;

it.for([
  ['cgroupfs', `/kubepods/burstable/${POD}/${ID}`],
  ['cgroupfs, Guaranteed', `/kubepods/${POD}/${ID}`],
  ['cgroupfs, CRI-O', `/kubepods/besteffort/${POD}/crio-${ID}`],
  ['systemd, containerd', `${SYSTEMD}/cri-containerd-${ID}.scope`],
  ['systemd, CRI-O', `${SYSTEMD}/crio-${ID}.scope`],
  ['systemd, Docker', `${SYSTEMD}/docker-${ID}.scope`],
  ['the colon form', `/system.slice/containerd.service/${SLICE}:cri-containerd:${ID}`],
  ['kind', `/kubelet.slice/kubelet-kubepods.slice/kubelet-${SLICE}/cri-containerd-${ID}.scope`],
  ['a node that is a container', `/docker/${NODE}/kubepods/burstable/${POD}/${ID}`],
  ['a node that is a systemd scope', `/system.slice/docker-${NODE}.scope${SYSTEMD}/crio-${ID}.scope`],
  ['a private cgroup namespace', `/../../${POD}/${ID}`],
  ['a node that is a pod', `/kubepods/${OTHER_POD}/${NODE}/kubepods/${POD}/${ID}`],
  ['a node whose own ID a pod has named', `/docker/${OTHER}/kubepods/${POD}/${ID}`],
  ['a nested cgroup that names another pod', `/kubepods/${POD}/${ID}/${OTHER_POD}/${OTHER}`],
  ['below the container', `${SYSTEMD}/crio-${ID}.scope/container`],
  ['systemd in the container', `/kubepods/${POD}/${ID}/system.slice/app.service`],
  ['a nested cgroup that names another container', `/kubepods/${POD}/${ID}/${OTHER}`],
  ['a nested cgroup named like the monitor', `/kubepods/${POD}/${ID}/crio-conmon-${OTHER}.scope`],
])('finds the container in %s', ([, path]) => {
  expect(containerOf(`0::${path!}\n`, KNOWN)).toEqual(FOUND);
  expect(containerOf(`12:rdma:/\n4:cpu,cpuacct:${path!}\n1:name=systemd:${path!}\n0::/\n`, KNOWN)).toEqual(FOUND);
});

it.for([
  ['an empty file', ''],
  ['the root', '0::/\n'],
  ['a service', '0::/system.slice/kubelet.service\n'],
  ["CRI-O's monitor", `0::${SYSTEMD}/crio-conmon-${ID}.scope\n`],
  ['a container that is not known', `0::/docker/${NODE}\n`],
  ['a container of no pod', `0::/docker/${ID}\n`],
  ["the agent's own pod, seen from a private cgroup namespace", `0::/../crio-${ID}.scope\n`],
  ['a longer ID', `0::/kubepods/${POD}/f${ID}\n`],
  ['an ID with more after it', `0::/kubepods/${POD}/${ID}f\n`],
  ['hierarchies that disagree', `2:cpu:/kubepods/${POD}/${ID}\n1:pids:/kubepods/${POD}/${OTHER}\n`],
])('finds none in %s', ([, text]) => {
  expect(containerOf(text!, KNOWN)).toBeUndefined();
});
