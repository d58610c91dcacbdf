/** The base of every error that kubeloom throws. `code` is stable; messages may change. */
export class KubeloomError extends Error {
  override name = 'KubeloomError';
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** A declaration, an option or a credential is wrong. Trying again cannot help. */
export class ConfigError extends KubeloomError {
  override name = 'ConfigError';

  constructor(message: string, options?: ErrorOptions) {
    super('INVALID_CONFIG', message, options);
  }
}

export interface StatusDetails {
  name?: string;
  group?: string;
  kind?: string;
  uid?: string;
  causes?: { reason?: string; message?: string; field?: string }[];
  retryAfterSeconds?: number;
}

/** The API server answered with a failure. */
export class ApiError extends KubeloomError {
  override name = 'ApiError';
  /** The HTTP status code. */
  readonly status: number;
  /** The server's reason, such as `NotFound`, `Conflict` or `AlreadyExists`. */
  readonly reason: string;
  readonly details: StatusDetails | undefined;

  constructor(message: string, status: number, reason: string, details?: StatusDetails) {
    super('API_ERROR', message);
    this.status = status;
    this.reason = reason;
    this.details = details;
  }
}

/** The API server does not serve this kind; usually its CRD is not installed. */
export class NoKindMatchError extends KubeloomError {
  override name = 'NoKindMatchError';
  readonly apiVersion: string;
  readonly kind: string;

  constructor(apiVersion: string, kind: string) {
    super('NO_KIND_MATCH', `The API server does not serve ${kind} in ${apiVersion}. Is its CRD installed?`);
    this.apiVersion = apiVersion;
    this.kind = kind;
  }
}

/** Thrown by a reconciler to stop retrying. The key runs again on its next event. */
export class TerminalError extends KubeloomError {
  override name = 'TerminalError';

  constructor(message: string, options?: ErrorOptions) {
    super('TERMINAL', message, options);
  }
}

export function hasStatus(error: unknown, status: number): error is ApiError {
  return error instanceof ApiError && error.status === status;
}

export const isNotFound = (error: unknown): error is ApiError => hasStatus(error, 404);
export const isConflict = (error: unknown): error is ApiError => hasStatus(error, 409) && error.reason === 'Conflict';
export const isAlreadyExists = (error: unknown): error is ApiError =>
  hasStatus(error, 409) && error.reason === 'AlreadyExists';

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
