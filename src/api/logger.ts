export interface LogMethod {
  (message: string): void;
  (fields: object, message?: string): void;
}

/** The part of pino's logger that kubeloom promises. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: Record<string, unknown>): Logger;
}
