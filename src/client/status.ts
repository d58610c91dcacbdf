import { ApiError, type StatusDetails } from '../api/errors.ts';

/** The server's `Status` object, as a response's body or a watch's ERROR event holds it. */
export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: StatusDetails;
}

interface FailedRequest {
  method: string;
  path: string;
  watch: boolean;
  /** The value of its Authorization header, which a proxy's error page may repeat. */
  authorization: string | undefined;
}

const MAX_MESSAGE_LENGTH = 8192;
const MAX_FOREIGN_LENGTH = 200;

const REASONS: Readonly<Record<number, string>> = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  405: 'MethodNotAllowed',
  409: 'Conflict',
  410: 'Gone',
  413: 'RequestEntityTooLarge',
  422: 'Invalid',
  429: 'TooManyRequests',
  500: 'InternalError',
  503: 'ServiceUnavailable',
  504: 'Timeout',
};

const RESOURCE_PATH =
  /^\/(?:api|apis\/(?<group>[^/]+))\/[^/]+(?:\/namespaces\/(?<namespace>[^/]+)(?=\/(?!status$|finalize$)))?\/(?<plural>[^/]+)(?:\/(?<name>[^/]+))?(?<subresource>\/[^/]+)?$/;

/** Resources whose content is secret. */
const CONFIDENTIAL = new Set(['secrets', 'tokenreviews.authentication.k8s.io']);
/** The server's own wordings that cannot hold a value of the object. */
const HARMLESS_MESSAGE = new RegExp(
  [
    /^\S+ "[^"]*" (?:not found|already exists)$/,
    /^\S+(?: "[^"]*")? is forbidden: (?:User "|unable to create new content|exceeded quota).*/,
    /^Operation cannot be fulfilled on .*/,
    /^Apply failed with \d+ conflicts?: .*/,
    /^admission webhook "[^"]*" denied the request/,
    /^Internal error occurred: failed calling webhook "[^"]*"/,
    /^\S+ "[^"]*" is forbidden: ValidatingAdmissionPolicy '[^']*'/,
    /illegal base64 data at input byte \d+/,
    /unknown field "[\w.]+"/,
    /\.[\w.-]+: (?:expected string|field not declared in schema)/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  's',
);
const HARMLESS_CAUSE = /^FieldValue(?:Required|Forbidden|TooLong)$|^FieldManagerConflict$/;
const HARMLESS_FIELD = /^(?:type|metadata\.(?:name|generateName|namespace|labels|resourceVersion|uid))$/;
const WITHHELD = '(the rest is withheld: it may quote secret data)';

/** The error for a response that is not a success, whether the API server wrote it or something in front of it. */
export function toApiError(request: FailedRequest, code: number, body: string, retryAfter?: string): ApiError {
  const { method, path, authorization } = request;
  const credential = authorization?.slice(authorization.indexOf(' ') + 1);
  const text = credential ? body.replaceAll(credential, '[credential]') : body;
  const target = RESOURCE_PATH.exec(path)?.groups;
  const resource = target?.group ? `${target.plural}.${target.group}` : (target?.plural ?? '');

  const parsed = parseStatus(text);
  let status = parsed ?? { message: text.replace(/\s+/g, ' ').trim().slice(0, MAX_FOREIGN_LENGTH) };
  if (method !== 'GET' && CONFIDENTIAL.has(resource)) status = withoutValues(status);

  let message = `${method} ${path} failed with ${code}${status.message ? `: ${status.message}` : ''}`;
  // The authorizer's own message names the permission, and admission's 403s are not about one.
  if (code === 403 && target && !/is forbidden: (?!User)|cannot \w+ resource|admission webhook/.test(message)) {
    const where = target.namespace ? `in the namespace ${target.namespace}` : 'at the cluster scope';
    message += ` (it needs permission to ${verbOf(request, target.name)} ${resource}${target.subresource ?? ''} ${where})`;
  }

  const retryAfterSeconds = secondsOf(retryAfter);
  const details = retryAfterSeconds === undefined ? status.details : { ...status.details, retryAfterSeconds };
  const reason = status.reason || (REASONS[code] ?? 'Unknown');
  return new ApiError(message.slice(0, MAX_MESSAGE_LENGTH), code, reason, details);
}

function parseStatus(text: string): Status | undefined {
  try {
    const status = JSON.parse(text) as Status & { kind?: string };
    return status.kind === 'Status' ? { ...status, details: status.details ?? {} } : undefined;
  } catch {
    return undefined;
  }
}

/**
 * A rejected patch is quoted with the whole stored object, in several encodings, and a webhook may quote anything.
 * No search finds all of that, so only what is known to be harmless is kept.
 */
function withoutValues({ reason, message = '', details }: Status): Status {
  const causes = details?.causes?.map((cause) =>
    HARMLESS_CAUSE.test(cause.reason ?? '') || HARMLESS_FIELD.test(cause.field ?? '')
      ? cause
      : { reason: cause.reason, field: cause.field, message: 'Invalid value' },
  );
  const harmless = HARMLESS_MESSAGE.exec(message)?.[0];
  const fields = causes?.filter((cause) => cause.field).map((cause) => `${cause.field}: ${cause.message}`) ?? [];
  const summary = [...fields, ...(harmless ? [harmless] : [])].join(', ') || reason;
  return {
    reason,
    message: harmless === message ? message : `${summary ?? ''} ${WITHHELD}`.trim(),
    details: causes ? { ...details, causes } : details,
  };
}

function verbOf({ method, watch }: FailedRequest, name: string | undefined): string {
  if (method === 'GET') return watch ? 'watch' : name ? 'get' : 'list';
  if (method === 'DELETE') return name ? 'delete' : 'deletecollection';
  return method === 'POST' ? 'create' : method === 'PUT' ? 'update' : 'patch';
}

/** `Retry-After` is seconds or a date. */
function secondsOf(retryAfter: string | undefined): number | undefined {
  if (retryAfter === undefined) return undefined;
  const seconds = /^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, Math.ceil(seconds));
}
