import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import type { Workload } from '../harness/bench.ts';
import { Random } from '../harness/random.ts';
import { makeWidget } from '../inputs/make-widget.ts';
import { lineDigest } from '../inputs/rendered.ts';
import { sentence } from '../inputs/text.ts';
import { widgetKey } from '../inputs/widget.ts';
import { startReplay } from '../replay/replay.ts';
import type { Report } from './protocol.ts';
import { checked, count, KRUSTY_PEERS, runOperator, sides } from './subjects.ts';

const APPS = 25;
const OTHER_KINDS = ['ConfigMap', 'Service', 'ServiceAccount'];
const BASE_REPLICAS = 2;

function application(name: string, random: Random): object[] {
  const metadata = { name, labels: { app: name } };
  const container = {
    name: 'main',
    image: 'app',
    env: random.list(1, 6, (n) => ({ name: `SETTING_${n}`, value: sentence(random, 1, 4) })),
    ports: [{ name: 'http', containerPort: 8080 }],
    resources: { requests: { cpu: '100m', memory: '128Mi' } },
    volumeMounts: [{ name: 'config', mountPath: '/etc/app' }],
  };
  const template = {
    metadata: { labels: { app: name } },
    spec: { serviceAccountName: name, containers: [container], volumes: [{ name: 'config', configMap: { name } }] },
  };
  const spec = { replicas: BASE_REPLICAS, selector: { matchLabels: { app: name } }, template };
  return [
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { motd: sentence(random, 5, 40) } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: { app: name }, ports: [{ port: 80 }] } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
  ];
}

function writeBase(dir: string): void {
  const resources = Array.from({ length: APPS }, (_, app) => {
    const documents = application(`app-${app}`, new Random(app)).map((object) => dump(object));
    writeFileSync(join(dir, `app-${app}.yaml`), documents.join('---\n'));
    return `app-${app}.yaml`;
  });
  writeFileSync(join(dir, 'kustomization.yaml'), dump({ resources }));
}

/** Worked out from what the overlay asks for, with no builder. */
function expectedDigest(index: number): number {
  const { namespace, name: widget } = widgetKey(index);
  const { spec } = makeWidget({ kind: 'Widget', index, revision: 0, generation: 1, resourceVersion: 0, last: true });
  let digest = 0;
  for (let app = 0; app < APPS; app++) {
    const name = `${widget}-app-${app}`;
    for (const kind of OTHER_KINDS) digest += lineDigest(kind, namespace, name, widget);
    const replicas = app === 0 ? spec.replicas : BASE_REPLICAS;
    digest += lineDigest('Deployment', namespace, name, widget, replicas, `registry.example.com/app:v${index}`, name);
  }
  return digest;
}

export const render: Workload = async (bench) => {
  const objects = bench.scaled(300);
  const base = bench.tempDir();
  writeBase(base);
  const checksum = Array.from({ length: objects }, (_, index) => expectedDigest(index)).reduce((a, b) => a + b);
  const replay = await startReplay(bench, { kind: 'Widget', objects });
  await bench.compare({
    workload: 'render',
    size: count(objects, 'overlays of 100 objects'),
    ...sides(bench, 'render', KRUSTY_PEERS, (command) =>
      runOperator(command, replay.kubeconfig, { mode: 'render', objects, base }, async (program) =>
        checked(await program.reached<Report>('done'), checksum),
      ),
    ),
  });
};
