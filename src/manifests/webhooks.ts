import { ConfigError } from '../api/errors.ts';
import type { Draft } from '../api/object.ts';
import { toStructuredSelector } from '../api/selector.ts';
import { type AdmissionWebhook, qualifiedName, type Webhook } from '../api/webhook.ts';
import type { CustomResourceConversion, MutatingWebhook, PolicyRule } from '../kinds/generated/kinds.ts';

/** Where the API server finds the webhooks: behind a Service on port 443, or at a URL. */
export type WebhookTarget = {
  /** The name of the Service and of both configurations. */
  name: string;
  /** PEM. Leave it out where the operator or cert-manager fills it in. */
  caBundle?: string;
} & ({ namespace: string; url?: undefined } | { url: string; namespace?: undefined });

export type WebhookConfiguration = {
  apiVersion: 'admissionregistration.k8s.io/v1';
  kind: (typeof CONFIGURATION_KINDS)[AdmissionWebhook['type']];
  metadata: { name: string };
  webhooks: MutatingWebhook[];
};

export interface WebhookManifests {
  /** At most one that mutates and one that validates. */
  configurations: WebhookConfiguration[];
  /** By the CRD's name: the `conversion` option of `customResourceDefinition`. */
  conversions: Record<string, CustomResourceConversion>;
  /** What the operator needs to issue its own certificate: `namespaceRules` in its own namespace. */
  clusterRules: PolicyRule[];
  namespaceRules: PolicyRule[];
}

const CONFIGURATION_KINDS = {
  mutating: 'MutatingWebhookConfiguration',
  validating: 'ValidatingWebhookConfiguration',
} as const;
const BUILT_IN_GROUP = /^[^.]*$|^(?:\w+|rbac\.authorization)\.k8s\.io$/;

export const certificateSecretName = (name: string): string => `${name}-webhook-certificate`;

/** The objects and settings that make the API server call an operator's webhooks. */
export function webhookManifests(
  { webhooks }: { webhooks: readonly Webhook[] },
  target: WebhookTarget,
): WebhookManifests {
  if (!target.name || !(target.namespace ?? target.url)) {
    throw new ConfigError('webhookManifests needs a name, and a namespace or a url');
  }
  const configurations: WebhookConfiguration[] = [];
  const conversions: WebhookManifests['conversions'] = {};
  for (const webhook of webhooks) {
    if (webhook.type === 'conversion') {
      const settings = { conversionReviewVersions: ['v1'], clientConfig: clientConfig(webhook, target) };
      conversions[webhook.name] = { strategy: 'Webhook', webhook: settings };
      continue;
    }
    const kind = CONFIGURATION_KINDS[webhook.type];
    let configuration = configurations.find((other) => other.kind === kind);
    if (!configuration) {
      configuration = {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind,
        metadata: { name: target.name },
        webhooks: [],
      };
      configurations.push(configuration);
    }
    // A private copy without the fields that were left undefined.
    configuration.webhooks.push(JSON.parse(JSON.stringify(entryOf(webhook, target))) as MutatingWebhook);
  }

  const patching = (group: string, resources: string[], resourceNames: string[]): PolicyRule[] =>
    resources.length > 0 && resourceNames.length > 0
      ? [{ apiGroups: [group], resources, resourceNames, verbs: ['get', 'patch'] }]
      : [];
  const plurals = configurations.map(({ kind }) => `${kind.toLowerCase()}s`);
  const secrets = { apiGroups: [''], resources: ['secrets'] };
  const secretRules = [
    { ...secrets, verbs: ['create'] },
    { ...secrets, resourceNames: [certificateSecretName(target.name)], verbs: ['get', 'update'] },
  ];
  return {
    configurations,
    conversions,
    clusterRules: [
      ...patching('admissionregistration.k8s.io', plurals, [target.name]),
      ...patching('apiextensions.k8s.io', ['customresourcedefinitions'], Object.keys(conversions)),
    ],
    namespaceRules: webhooks.length > 0 ? secretRules : [],
  };
}

function clientConfig({ path }: Webhook, target: WebhookTarget): MutatingWebhook['clientConfig'] {
  const { name, caBundle } = target;
  return {
    ...(target.url === undefined
      ? { service: { name, namespace: target.namespace, path } }
      : { url: target.url.replace(/\/$/, '') + path }),
    ...(caBundle && { caBundle: Buffer.from(caBundle).toString('base64') }),
  };
}

function entryOf(webhook: AdmissionWebhook, target: WebhookTarget): Draft<MutatingWebhook> {
  const { name, resource, operations, timeout, options } = webhook;
  const { labels, subresource, failurePolicy = 'Fail' } = options;
  return {
    name: `${name}.${qualifiedName(resource)}`,
    clientConfig: clientConfig(webhook, target),
    rules: [
      {
        apiGroups: [resource.group],
        apiVersions: [resource.version],
        resources: [subresource ? `${resource.plural}/${subresource}` : resource.plural],
        operations,
      },
    ],
    namespaceSelector: namespaceSelector(webhook, target),
    objectSelector: labels === undefined ? undefined : toStructuredSelector(labels),
    matchConditions: options.matchConditions,
    failurePolicy,
    timeoutSeconds: timeout / 1000,
    sideEffects: options.sideEffects ? 'NoneOnDryRun' : 'None',
    reinvocationPolicy: options.reinvoke ? 'IfNeeded' : undefined,
    admissionReviewVersions: ['v1'],
  };
}

/** A webhook that must answer before a Pod or a Lease can be written would keep itself, and the cluster, from starting. */
function namespaceSelector({ resource, options }: AdmissionWebhook, { namespace }: WebhookTarget): object | undefined {
  if (options.namespaceLabels !== undefined) return toStructuredSelector(options.namespaceLabels);
  if (!namespace || options.failurePolicy === 'Ignore' || !BUILT_IN_GROUP.test(resource.group)) return undefined;
  const values = [...new Set(['kube-system', namespace])];
  return { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values }] };
}
