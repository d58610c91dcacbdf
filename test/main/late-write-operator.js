// Creates one Secret for each ConfigMap. The first run of one named `crash` kills its worker on the test's cue.
import { controller, defineOperator } from 'kubeloom';
import { ConfigMap, Secret } from 'kubeloom/kinds';

const late = controller('late')
  .for(ConfigMap)
  .reads(Secret)
  .reconcile(async ({ metadata }, { cache, client, trigger, log }) => {
    if ((await cache.list(Secret, { namespace: metadata.namespace })).length === 0) {
      if (metadata.name === 'crash' && trigger.failures === 0)
        void client.get(ConfigMap, 'cue').then(() => process.exit(1));
      await client.create(Secret, { metadata: { generateName: 's-' } });
    }
    log.info('Converged');
  });

export default defineOperator(import.meta.url, { controllers: [late] });
