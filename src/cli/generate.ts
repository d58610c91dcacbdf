import { basename, dirname } from 'node:path';
import { checkNamespaces } from '../api/declaration.ts';
import { isLetterLabel } from '../api/names.ts';
import type { Operator } from '../api/operator.ts';
import type { DefinedResource } from '../api/resource.ts';
import { defineCommand, usageError } from './command.ts';
import { checkFlags, integerFlag } from './flag-values.ts';
import { deploymentManifest } from './generate/deployment.ts';
import { type Installation, labelsOf } from './generate/installation.ts';
import { changesIn, writeChanges } from './generate/output.ts';
import { operatorPermissions } from './generate/permissions.ts';
import { rbacManifests } from './generate/rbac.ts';
import { webhookParts } from './generate/webhooks.ts';
import { operatorCrds } from './operator-crds.ts';
import { exitSoon, loadOperator, operatorPath, packageOf, projectOf } from './operator-file.ts';
import { PLACEMENT_FLAGS, placementOf } from './placement.ts';

/** Leaves room for suffixes within the 63 characters of a Service's or a namespace's name. */
const MAX_NAME_LENGTH = 50;

function defaultsFor(path: string): { name: string; version: string } {
  const { name = basename(projectOf(path) ?? dirname(path)), version = 'latest' } = packageOf(path);
  return { name: name.replace(/^@.*\//, ''), version: version.replaceAll('+', '_') };
}

function manifestFiles(
  operator: Operator,
  resources: DefinedResource<unknown>[],
  installation: Installation,
): Record<string, object[]> {
  const { name, namespace } = installation;
  const webhooks = webhookParts(operator, installation);
  const crds = operatorCrds(operator, resources);
  for (const { metadata, spec } of crds) {
    if (!webhooks?.conversions[metadata.name]) continue;
    spec.conversion = webhooks.conversions[metadata.name];
    if (webhooks.annotations) metadata.annotations = { ...metadata.annotations, ...webhooks.annotations };
  }
  const permissions = [...operatorPermissions(operator, installation), ...(webhooks?.permissions ?? [])];
  // Deleting the kustomization would delete a namespace that it holds, so it holds only the operator's own.
  const ownsNamespace = namespace === `${name}-system`;
  const labels = { ...labelsOf(installation), 'pod-security.kubernetes.io/enforce': 'restricted' };
  const files = Object.entries({
    'namespace.yaml': ownsNamespace
      ? [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } }]
      : [],
    'crds.yaml': crds,
    'rbac.yaml': rbacManifests(permissions, installation),
    'deployment.yaml': [deploymentManifest(installation, webhooks)],
    'webhooks.yaml': webhooks?.manifests ?? [],
  }).filter(([, manifests]) => manifests.length > 0);
  const kustomization = {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    resources: files.map(([file]) => file),
  };
  return { ...Object.fromEntries(files), 'kustomization.yaml': [kustomization] };
}

export const command = defineCommand({
  operands: 'OPERATOR',
  description: `Writes a kustomization that deploys the operator in the module OPERATOR: its CRDs, the RBAC that its
declarations need, a Deployment and its webhooks. It needs no cluster.`,
  options: {
    output: { type: 'string', short: 'o', value: 'DIR', default: 'deploy', help: 'Where to write' },
    check: { type: 'boolean', help: 'Write nothing, and exit with 1 if the files are stale' },
    name: {
      type: 'string',
      value: 'NAME',
      help: "Of the Deployment, its roles and its Lease (default: the package's)",
    },
    'install-namespace': { type: 'string', value: 'NAME', help: 'Where the operator runs (default: NAME-system)' },
    image: { type: 'string', value: 'IMAGE', help: "The operator's image (default: NAME and the package's version)" },
    replicas: { type: 'string', value: 'N', default: '2', help: 'How many replicas run' },
    cpus: { type: 'string', value: 'N', default: '2', help: "Each replica's CPU limit, and so its workers" },
    ...PLACEMENT_FLAGS,
    'cert-manager': {
      type: 'boolean',
      help: "Take the webhooks' certificate from cert-manager, not from the operator",
    },
  },
  examples: [
    'kubeloom generate src/operator.ts --image registry.example.com/my-operator:1.0.0',
    'kubeloom generate src/operator.ts --namespaces team-a,team-b --check',
  ],
  async run(flags, operands) {
    const path = operatorPath(operands);
    const project = defaultsFor(path);
    const {
      name = project.name,
      'install-namespace': namespace = `${name}-system`,
      image = `${name}:${project.version}`,
    } = flags;
    if (!isLetterLabel(name) || name.length > MAX_NAME_LENGTH)
      throw usageError(
        `'${name}' cannot name Kubernetes objects. Give a --name of at most ${MAX_NAME_LENGTH} lower-case letters, digits and hyphens.`,
      );
    checkFlags(() => checkNamespaces('--install-namespace', [namespace]));
    if (!/^[\w][\w.:/@-]*$/.test(image)) throw usageError(`--image '${image}' is not the name of an image.`);
    const replicas = integerFlag('replicas', flags.replicas, 1, 1024);
    const installation = {
      name,
      namespace,
      image,
      replicas,
      cpus: integerFlag('cpus', flags.cpus, 1, 256),
      placement: placementOf(flags),
      certManager: flags['cert-manager'] ?? false,
    };

    try {
      const { operator, resources } = await loadOperator(path);
      const changes = await changesIn(flags.output, manifestFiles(operator, resources(), installation));
      if (changes.size > 0 && flags.check) {
        console.error(
          `Stale: ${[...changes.keys()].join(', ')}\nRun the command without --check, and commit the result.`,
        );
        return 1;
      }
      await writeChanges(flags.output, changes);
      for (const [file, text] of changes) console.log(`${text === undefined ? 'Removed' : 'Wrote'} ${file}`);
      if (changes.size === 0) console.log(`${flags.output} is up to date`);
      return 0;
    } finally {
      exitSoon();
    }
  },
});
