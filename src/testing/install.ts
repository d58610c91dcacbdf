import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { KubeloomError, messageOf } from '../api/errors.ts';
import { Sandbox } from './sandbox.ts';

export const KUBERNETES_VERSION = '1.34.3';
const ENVTEST_VERSION = 'v1.34.1';
const ENVTEST_INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';
const CONTROL_PLANE: CondaPackages = {
  specs: [`kubernetes-server=${KUBERNETES_VERSION}`, 'etcd=3.4.16'],
  programs: ['etcd', 'kube-apiserver', 'kube-controller-manager'],
};

export interface CondaPackages {
  specs: string[];
  /** The self-contained programs to keep from them. */
  programs: string[];
}

interface EnvtestIndex {
  releases?: Record<string, Record<string, { hash: string; selfLink: string } | undefined> | undefined>;
}

export const programIn = (folder: string, name: string): string =>
  resolve(folder, process.platform === 'win32' ? `${name}.exe` : name);

function cached(name: string): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return resolve(XDG_CACHE_HOME || LOCALAPPDATA || usual, 'kubeloom', `${name}-${process.platform}-${process.arch}`);
}

const condaFolder = ({ specs }: CondaPackages): string => cached(specs.join('-').replaceAll('=', '-'));

/**
 * A folder appears in the cache by one rename, so it is whole or absent. Processes that install at the same time each
 * fill their own, and the first to finish wins: there is no lock for a dead process to leave behind.
 */
async function install(target: string, fill: (staging: string, sandbox: Sandbox) => Promise<void>): Promise<string> {
  if (existsSync(target)) return target;
  const sandbox = await Sandbox.create(join(target, '..'));
  try {
    const staging = join(sandbox.folder, 'staging');
    await mkdir(staging);
    await fill(staging, sandbox);
    await rename(staging, target);
  } catch (error) {
    if (!existsSync(target)) throw error;
  } finally {
    await sandbox.close();
  }
  return target;
}

/** Returns the folder that holds the programs. */
export function installFromConda(packages: CondaPackages): Promise<string> {
  return install(condaFolder(packages), async (staging, sandbox) => {
    const folders = (process.env.PATH ?? '').split(delimiter);
    const micromamba = folders.map((folder) => programIn(folder, 'micromamba')).find(existsSync);
    if (!micromamba) throw new Error('micromamba is not on the PATH');
    const root = join(sandbox.folder, 'conda');
    const prefix = join(sandbox.folder, 'prefix');
    const args = ['create', '--yes', '--no-deps', '--override-channels', '--channel', 'conda-forge'];
    // micromamba records each prefix in the home folder. It gets another, with the user's mirrors and proxies.
    for (const name of ['.condarc', '.mambarc']) {
      if (existsSync(join(homedir(), name))) await copyFile(join(homedir(), name), join(sandbox.folder, name));
    }
    await sandbox.run(micromamba, [...args, '--root-prefix', root, '--prefix', prefix, ...packages.specs], {
      CONDA_PKGS_DIRS: join(root, 'pkgs'),
      HOME: sandbox.folder,
    });
    for (const name of packages.programs) await rename(programIn(join(prefix, 'bin'), name), programIn(staging, name));
  });
}

async function download(url: string): Promise<Buffer> {
  const { EnvHttpProxyAgent, fetch } = await import('undici');
  const dispatcher = new EnvHttpProxyAgent();
  try {
    const response = await fetch(url, { dispatcher });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    const { origin, pathname } = new URL(url);
    throw new Error(`cannot download ${origin}${pathname}: ${messageOf((error as Error).cause ?? error)}`);
  } finally {
    await dispatcher.destroy();
  }
}

function installFromEnvtest(target: string): Promise<string> {
  return install(target, async (staging, sandbox) => {
    const os = process.platform === 'win32' ? 'windows' : process.platform;
    const arch = { x64: 'amd64', ppc64: 'ppc64le' }[process.arch as string] ?? process.arch;
    const name = `envtest-${ENVTEST_VERSION}-${os}-${arch}.tar.gz`;
    const { readYaml } = await import('../manifests/yaml/read.ts');
    const text = await download(process.env.KUBELOOM_ENVTEST_INDEX || ENVTEST_INDEX);
    const index = readYaml(text, 'the release index')[0]?.value as EnvtestIndex | undefined;
    const release = index?.releases?.[ENVTEST_VERSION]?.[name];
    if (!release) throw new Error(`the release index does not list ${name}`);
    const archive = await download(release.selfLink);
    if (createHash('sha512').update(archive).digest('hex') !== release.hash) {
      throw new Error(`${name} does not have the SHA-512 checksum that the release index gives`);
    }
    await writeFile(join(sandbox.folder, name), archive);
    // The programs are in controller-tools/envtest/.
    await sandbox.run('tar', ['-xzf', name, '-C', 'staging', '--strip-components=2']);
    requirePrograms(staging, name);
  });
}

function requirePrograms(folder: string, what: string): void {
  const missing = ['etcd', 'kube-apiserver'].filter((name) => !existsSync(programIn(folder, name)));
  if (missing.length > 0) throw new KubeloomError('CLUSTER_FAILED', `${what} has no ${missing.join(' and no ')}`);
}

/** The folder that holds etcd, kube-apiserver and perhaps kube-controller-manager. */
export async function controlPlaneFolder(): Promise<string> {
  const assets = process.env.KUBEBUILDER_ASSETS;
  if (assets) {
    requirePrograms(assets, `KUBEBUILDER_ASSETS (${assets})`);
    return assets;
  }
  const envtest = cached(`envtest-${ENVTEST_VERSION}`);
  const installed = [condaFolder(CONTROL_PLANE), envtest].find(existsSync);
  if (installed) return installed;
  try {
    return await installFromConda(CONTROL_PLANE);
  } catch (condaError) {
    return installFromEnvtest(envtest).catch((envtestError: unknown) => {
      throw new KubeloomError(
        'CLUSTER_FAILED',
        'Cannot install etcd and kube-apiserver. Install micromamba, or set KUBEBUILDER_ASSETS to a folder that holds ' +
          `both programs.\n  From conda-forge: ${messageOf(condaError)}\n  From envtest: ${messageOf(envtestError)}`,
      );
    });
  }
}
