import type { ContainerView, PodView } from '../../pod/view.js';
import type { PlannedProbe } from '../../spec/types.js';

/** The pod as one probe is to see it: a container has not `started` while that probe must wait. */
export function viewWithHolds(view: PodView, plan: PlannedProbe, pendingStartups: readonly PlannedProbe[]): PodView {
  const hasStarted = (container: ContainerView): boolean => {
    // The shadow of kubelet's startup probe runs just as long as that does.
    if (plan.shadowOf?.type === 'startup') return container.id !== undefined && !container.started;
    if (plan.shadowOf) return container.started;
    return container.started && !pendingStartups.some((startup) => holdsBack(startup, plan, container.name));
  };
  return { ...view, containers: view.containers.map((each) => ({ ...each, started: hasStarted(each) })) };
}

/** An invalid startup probe will never pass. Readiness must not freeze for that, but a stop must wait. */
function holdsBack(startup: PlannedProbe, plan: PlannedProbe, container: string): boolean {
  if (startup.probe) return startup.probe.containers.includes(container);
  return plan.probe?.type === 'liveness' && (startup.containers?.includes(container) ?? true);
}
