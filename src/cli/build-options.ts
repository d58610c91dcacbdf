// The flags of `kustomize build`, for the command and for the conformance check.
import type { KustomizeOptions } from '../manifests/kustomize/options.ts';
import { usageError, type Values } from './command.ts';

export const BUILD_FLAGS = {
  'load-restrictor': {
    type: 'string',
    value: 'MODE',
    help: 'LoadRestrictionsRootOnly (default), or LoadRestrictionsNone to read files outside a root',
  },
  reorder: { type: 'string', value: 'ORDER', help: 'legacy (default), or none to keep the order of the input' },
  'enable-managedby-label': { type: 'boolean', help: 'Add the label app.kubernetes.io/managed-by' },
  'enable-helm': { type: 'boolean', help: 'Run helm for helmCharts' },
  'helm-command': { type: 'string', value: 'PROGRAM', help: 'The helm to run' },
  'helm-api-versions': { type: 'string', multiple: true, value: 'VERSION', help: 'For Capabilities.APIVersions' },
  'helm-kube-version': { type: 'string', value: 'VERSION', help: 'For Capabilities.KubeVersion' },
  'helm-debug': { type: 'boolean', help: 'Run helm with --debug' },
  'enable-alpha-plugins': {
    type: 'boolean',
    help: 'Implies --enable-helm, as in kustomize; plugins are still refused',
  },
  'enable-exec': { type: 'boolean', help: 'Has no effect' },
} as const;

export function toKustomizeOptions(flags: Values<typeof BUILD_FLAGS>): KustomizeOptions {
  const { reorder, 'load-restrictor': restrictor } = flags;
  if (restrictor && restrictor !== 'LoadRestrictionsRootOnly' && restrictor !== 'LoadRestrictionsNone') {
    throw usageError(
      `--load-restrictor must be LoadRestrictionsRootOnly or LoadRestrictionsNone, not '${restrictor}'.`,
    );
  }
  if (reorder !== undefined && reorder !== 'legacy' && reorder !== 'none') {
    throw usageError(`--reorder must be legacy or none, not '${reorder}'.`);
  }
  const helm = {
    command: flags['helm-command'],
    apiVersions: flags['helm-api-versions'],
    kubeVersion: flags['helm-kube-version'],
    debug: flags['helm-debug'],
  };
  return {
    loadRestrictor: restrictor === 'LoadRestrictionsNone' ? 'none' : 'rootOnly',
    reorder,
    managedByLabel: flags['enable-managedby-label'] || process.env.KUSTOMIZE_ENABLE_MANAGEDBY_LABEL === 'on',
    helm: flags['enable-helm'] || flags['enable-alpha-plugins'] ? helm : false,
    remote: true,
  };
}
