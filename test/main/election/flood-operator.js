import { controller, defineOperator } from 'kubeloom';
import { ConfigMap, Secret } from 'kubeloom/kinds';

const flood = controller('flood')
  .for(ConfigMap)
  .reconcile(async (_, { client }) => {
    await Promise.all(Array.from({ length: 5000 }, () => client.create(Secret, { metadata: { generateName: 's-' } })));
  });

export default defineOperator(import.meta.url, { controllers: [flood] });
