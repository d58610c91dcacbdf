import type { Operator } from '../../api/operator.ts';
import { allow, type Permission, type Verb } from '../../api/permission.ts';
import type { Container, PolicyRule, Volume } from '../../kinds.ts';
import { certificateSecretName, webhookManifests, type WebhookManifests } from '../../manifests/webhooks.ts';
import { type Installation, labelsOf } from './installation.ts';

const PORT = 9443;
const CERT_DIR = '/var/run/webhook-certificate';

/** What an operator's webhooks add to each of its manifests. */
export interface WebhookParts {
  manifests: object[];
  conversions: WebhookManifests['conversions'];
  /** For each CRD that converts. */
  annotations: Record<string, string> | undefined;
  permissions: Permission[];
  container: Partial<Container>;
  volumes: Volume[];
}

const permissionsOf = (rules: PolicyRule[], namespaces?: string[]): Permission[] =>
  rules.flatMap(({ apiGroups: [group] = [], resources = [], verbs, resourceNames: names }) =>
    resources.map((plural) =>
      allow({ group, plural, scope: namespaces ? 'Namespaced' : 'Cluster' }, verbs as Verb[], { names, namespaces }),
    ),
  );

export function webhookParts(operator: Operator, installation: Installation): WebhookParts | undefined {
  if (operator.webhooks.length === 0) return undefined;
  const { name, namespace, certManager } = installation;
  const { configurations, conversions, clusterRules, namespaceRules } = webhookManifests(operator, { name, namespace });
  const labels = labelsOf(installation);
  const metadata = { name, namespace, labels };
  const secretName = certificateSecretName(name);
  const annotations = certManager ? { 'cert-manager.io/inject-ca-from': `${namespace}/${name}` } : undefined;
  const certificate = { secretName, dnsNames: [`${name}.${namespace}.svc`], issuerRef: { kind: 'Issuer', name } };
  const issued = [
    { apiVersion: 'cert-manager.io/v1', kind: 'Issuer', metadata, spec: { selfSigned: {} } },
    { apiVersion: 'cert-manager.io/v1', kind: 'Certificate', metadata, spec: certificate },
  ];
  return {
    manifests: [
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata,
        spec: { selector: labels, ports: [{ name: 'https', port: 443, targetPort: 'webhooks' }] },
      },
      {
        apiVersion: 'policy/v1',
        kind: 'PodDisruptionBudget',
        metadata,
        spec: { selector: { matchLabels: labels }, maxUnavailable: 1 },
      },
      ...configurations.map((each) => ({ ...each, metadata: { name, labels, ...(annotations && { annotations }) } })),
      ...(certManager ? issued : []),
    ],
    conversions,
    annotations,
    permissions: certManager ? [] : [...permissionsOf(clusterRules), ...permissionsOf(namespaceRules, [namespace])],
    container: {
      args: [certManager ? `--webhook-cert-dir=${CERT_DIR}` : `--webhook-service=${name}`, `--webhook-port=${PORT}`],
      ports: [{ name: 'webhooks', containerPort: PORT }],
      volumeMounts: certManager ? [{ name: 'certificate', mountPath: CERT_DIR, readOnly: true }] : [],
      // The API server goes on calling a Pod for a moment after it is told to stop.
      lifecycle: { preStop: { sleep: { seconds: 5 } } },
    },
    volumes: certManager ? [{ name: 'certificate', secret: { secretName } }] : [],
  };
}
