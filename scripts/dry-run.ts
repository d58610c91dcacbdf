// Asks a real API server what it makes of an object, without the discovery, checks and retries of kubeloom's client.
import { Pool } from 'undici';
import { parseJson, stringifyJson } from '../src/client/json.ts';
import type { ClusterAccess } from '../src/testing/admin.ts';

export interface Collection {
  apiVersion: string;
  plural: string;
  scope: string;
}

export interface Answer {
  status: number;
  /** The object as it would be stored, if it is accepted. */
  object?: Record<string, unknown>;
  message: string;
  causes: { field?: string; reason?: string; message?: string }[];
}

export class DryRun {
  readonly #pool: Pool;
  readonly #headers: Record<string, string>;

  constructor({ server, ca, token }: ClusterAccess) {
    this.#pool = new Pool(server, { connect: { ca } });
    this.#headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  }

  /** A namespaced object must be in `default`, or name no namespace. */
  async create(
    { apiVersion, plural, scope }: Collection,
    object: unknown,
    fieldValidation = 'Strict',
  ): Promise<Answer> {
    const root = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
    const { statusCode: status, body } = await this.#pool.request({
      method: 'POST',
      path: `${root}${scope === 'Namespaced' ? '/namespaces/default' : ''}/${plural}`,
      query: { dryRun: 'All', fieldValidation },
      headers: this.#headers,
      body: stringifyJson(object),
    });
    const text = await body.text();
    if (!text.startsWith('{')) throw new Error(`${plural} in ${apiVersion}: ${status} ${text}`);
    const answer = parseJson(text) as { message: string; details?: { causes?: Answer['causes'] } };
    if (status < 300) return { status, object: answer, message: '', causes: [] };
    return { status, message: answer.message, causes: answer.details?.causes ?? [] };
  }

  close(): Promise<void> {
    return this.#pool.close();
  }
}
