import { KubeloomError } from '../../api/errors.ts';
import { NodeError } from '../yaml/source.ts';
import { redactUrls } from './remote/redact.ts';

/** The input cannot be built. Messages name fields and files but never values, which may be secrets, as may parts of URLs. */
export const failure = (message: string): KubeloomError => new KubeloomError('KUSTOMIZE_FAILED', redactUrls(message));

/** Adds a link to the chain of kustomizations that led to an error. */
export function withTrail(error: unknown, step: string): unknown {
  if (!(error instanceof KubeloomError || error instanceof NodeError)) return error;
  const message = `${error.message}\n  in ${step}`;
  return error instanceof KubeloomError && error.code === 'INVALID_YAML'
    ? new KubeloomError(error.code, message)
    : failure(message);
}
