import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LANDING_MS } from '../../src/shared/write-check.ts';
import { api } from '../support/cluster.ts';
import { eventually, LONG, startFleet } from '../support/fleet.ts';

test.each(['reset', 'crash'])(
  'a create that is under way at a %s gets time to land, and is not repeated',
  async (name) => {
    const operator = join(import.meta.dirname, 'late-write-operator.js');
    const { add, cluster, namespace, tasks } = await startFleet({ operator });
    const replica = await add(LONG, { workers: 2 });
    const { proxy } = replica;
    let cue;
    proxy.inject({ path: '/cue' }, { delay: new Promise((resolve) => (cue = resolve)) });
    proxy.inject({ method: 'POST', path: '/secrets' }, { delayResponse: new Promise(() => {}), times: 1 });
    await api(cluster, 'POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name } });
    await eventually(async () => expect(await tasks.secrets()).toHaveLength(1));

    const cutAt = performance.now();
    if (name === 'crash') cue();
    else proxy.resetConnections(proxy.matching({ method: 'POST', path: '/secrets' })[0].connection);
    await eventually(() => expect(replica.output).toContain('Converged'));
    const [nextRead] = proxy.matching(({ path, watch, at }) => path.includes('/secrets') && !watch && at > cutAt);
    // A lower bound, which a slow machine cannot break.
    expect(nextRead.at - cutAt).toBeGreaterThan(0.9 * LANDING_MS);
    expect(await tasks.secrets()).toHaveLength(1);
  },
);
