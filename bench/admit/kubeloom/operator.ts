import { defineOperator, mutatingWebhook } from 'kubeloom';
import { Pod } from 'kubeloom/kinds';

const inject = mutatingWebhook('inject', Pod, {
  handle({ metadata, spec }) {
    metadata.labels!['example.com/injected'] = 'true';
    for (const container of spec!.containers) (container.env ??= []).push({ name: 'SERVICE', value: container.name });
    spec!.containers.push({ name: 'agent', image: 'example.com/agent:1' });
  },
});

export default defineOperator(import.meta.url, { webhooks: [inject] });
