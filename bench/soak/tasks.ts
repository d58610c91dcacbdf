import type { ConfigMap, Secret } from 'kubeloom/kinds';
import { adminRequest, type ClusterAccess } from '../../src/testing/admin.ts';
import { childName, Task } from './task.ts';

/** One namespace's Tasks and their children, reached around the proxies and not through kubeloom's client. */
export class Tasks {
  readonly #cluster: ClusterAccess;
  readonly #tasks: string;
  readonly #core: string;

  constructor(cluster: ClusterAccess, namespace: string) {
    this.#cluster = cluster;
    this.#tasks = `/apis/${Task.apiVersion}/namespaces/${namespace}/tasks`;
    this.#core = `/api/v1/namespaces/${namespace}`;
  }

  /** Creates or updates. */
  async put(name: string, spec: Partial<Task['spec']>): Promise<void> {
    const task = { apiVersion: Task.apiVersion, kind: Task.kind, metadata: { name }, spec };
    const path = `${this.#tasks}/${name}?fieldManager=soak&force=true`;
    await adminRequest(this.#cluster, 'PATCH', path, task, 'application/apply-patch+yaml');
  }

  async delete(name: string): Promise<void> {
    await adminRequest(this.#cluster, 'DELETE', `${this.#tasks}/${name}`);
  }

  list(): Promise<Task[]> {
    return this.#list(this.#tasks);
  }

  secrets(): Promise<Secret[]> {
    return this.#list(`${this.#core}/secrets`);
  }

  /** How the namespace differs from what its Tasks ask for. Without a garbage collector, owned children may stay. */
  async differences(garbageCollector: boolean): Promise<string[]> {
    const lists = [this.list(), this.#list<ConfigMap>(`${this.#core}/configmaps`), this.secrets()] as const;
    const [tasks, configMaps, secrets] = await Promise.all(lists);
    const unclaimed = new Set<ConfigMap | Secret>([...configMaps, ...secrets]);
    const problems = [];
    for (const task of tasks) {
      const { name, uid, deletionTimestamp } = task.metadata;
      if (deletionTimestamp) problems.push(`${name} is still being deleted`);
      if (task.status?.value !== task.spec.value) problems.push(`${name} has not reached ${task.spec.value}`);
      for (const role of ['config', 'record']) {
        const child = configMaps.find(({ metadata }) => metadata.name === childName(task, role));
        if (child?.data?.value !== String(task.spec.value)) problems.push(`${name}'s ${role} is missing or stale`);
        unclaimed.delete(child!);
      }
      const own = secrets.filter(({ metadata }) => metadata.ownerReferences?.[0].uid === uid);
      if (own.length !== 1) problems.push(`${name} has ${own.length} Secrets`);
      for (const secret of own) unclaimed.delete(secret);
    }
    const orphans = [...unclaimed].filter(({ metadata }) => garbageCollector || !metadata.ownerReferences);
    return [...problems, ...orphans.map(({ metadata }) => `${metadata.name} is an orphan`)];
  }

  async #list<T>(path: string): Promise<T[]> {
    return (JSON.parse(await adminRequest(this.#cluster, 'GET', path)) as { items: T[] }).items;
  }
}
