import { type Duration, toMilliseconds } from '../../api/duration.ts';
import { ConfigError } from '../../api/errors.ts';
import type { Operator } from '../../api/operator.ts';
import { checkInteger, checkOptions } from '../../api/options.ts';

/** Give one of `name`, `certDir` and `local`. */
export interface WebhookOptions {
  /** The operator issues its own certificate, for the Service and the webhook configurations of this name. */
  name?: string;
  /** Of that Service and of the certificate's Secret. By default the Pod's, or that of the kubeconfig's context. */
  namespace?: string;
  /** Further names and addresses for that certificate, where the API server calls a URL. */
  hosts?: readonly string[];
  /** A folder with `tls.crt` and `tls.key`, as cert-manager's Secret has them. */
  certDir?: string;
  /** For a control plane on this machine: the webhooks are registered at the start, and removed at the end. */
  local?: boolean;
  /** 9443, or a free port with `local`. */
  port?: number;
  /** Every interface in a Pod, and else 127.0.0.1. */
  host?: string;
  /** 10 s. How often the certificate and the caBundles are checked. */
  checkInterval?: Duration;
}

export interface WebhookSettings extends WebhookOptions {
  port: number;
  checkInterval: number;
}

export const LOOPBACK: string = '127.0.0.1';

/** Gives nothing where there is nothing to serve. */
export function webhookSettings(
  { webhooks }: Operator,
  options: WebhookOptions | false = {},
): WebhookSettings | undefined {
  if (options === false) return undefined;
  checkOptions('webhooks', options, {
    name: 'string',
    namespace: 'string',
    hosts: 'list',
    certDir: 'string',
    local: 'boolean',
    port: 'number',
    host: 'string',
    checkInterval: 'any',
  });
  if (webhooks.length === 0) return undefined;
  const { name, certDir, local, hosts = [] } = options;
  if ([name, certDir, local].filter(Boolean).length !== 1) {
    throw new ConfigError(
      "The operator has webhooks, so the option 'webhooks' needs exactly one of name (it issues its own certificate), " +
        'certDir (a folder with tls.crt and tls.key) and local (a control plane on this machine), or must be false',
    );
  }
  if (![name ?? 'a', ...hosts].every((host) => /^[a-z0-9:][a-z0-9.:-]*$/.test(host))) {
    throw new ConfigError('webhooks: name and hosts must be lower-case DNS names or addresses, with no scheme');
  }
  const interval = Math.ceil(toMilliseconds(options.checkInterval ?? '10s', 'webhooks.checkInterval'));
  return {
    ...options,
    port: checkInteger('webhooks.port', options.port ?? (local ? 0 : 9443), 0, 65_535),
    host: options.host ?? (process.env.KUBERNETES_SERVICE_HOST && !local ? undefined : LOOPBACK),
    checkInterval: checkInteger('webhooks.checkInterval, in ms,', interval, 1, 86_400_000),
  };
}
