// What crosses between the webhook server and the admission worker.
import type { MessagePort } from 'node:worker_threads';
import type { ThreadApi, ThreadSettings } from './pool-messages.ts';

export interface AdmissionTask extends ThreadSettings {
  /** Serves the AdmissionApi. */
  commands: MessagePort;
  /** Calls the main thread for a connection. */
  requests: MessagePort;
  /** Carries lists of Questions one way, and lists of Answers and single log lines the other. */
  reviews: MessagePort;
}

export interface AdmissionApi extends ThreadApi {
  /** Loads the operator and runs each webhook's setup. */
  start(): Promise<void>;
  ping(): void;
  close(): Promise<void>;
}

/** `webhook` is an index into the operator's list, and `deadline` is on the monotonic clock. */
export type Question = [id: number, webhook: number, deadline: number, body: Uint8Array];

/** An HTTP status with JSON for 200, and with a reason in plain text for any other. */
export interface Reply {
  status: number;
  body: string;
}

export type Answer = [id: number, status: number, body: string];

export const refusal = (status: number, body: string): Reply => ({ status, body });
