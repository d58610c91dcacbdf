export interface HelmOptions {
  /** The program to run. Default: `helm`. */
  command?: string;
  /** For `Capabilities.APIVersions`, unless a chart has its own `apiVersions`. */
  apiVersions?: string[];
  /** For `Capabilities.KubeVersion`, unless a chart has its own `kubeVersion`. */
  kubeVersion?: string;
  debug?: boolean;
}

export interface KustomizeOptions {
  /** Plain objects (the default), or the YAML that `kustomize build` prints, as text or as UTF-8. */
  output?: 'objects' | 'yaml' | 'bytes';
  /** Files in memory, by absolute path or relative to the folder being built. They hide the same paths on disk. */
  files?: Readonly<Record<string, string | Uint8Array>>;
  /** Whether files that are not in `files` are read from disk. Default: true. */
  disk?: boolean;
  /** Nothing on disk outside this folder is read, whatever the input, its symbolic links or `loadRestrictor` say. */
  confineTo?: string;
  /** `rootOnly` (the default) refuses files outside the folder of the kustomization that names them. */
  loadRestrictor?: 'rootOnly' | 'none';
  /** The order of the output when the kustomization has no `sortOptions`. Default: `legacy`. */
  reorder?: 'legacy' | 'none';
  /** Labels each object with `app.kubernetes.io/managed-by: kustomize-v5.8.1`. */
  managedByLabel?: boolean;
  /** Allows cloning git bases and fetching HTTP files. Default: false. */
  remote?: boolean;
  /** Allows running `helm` for `helmCharts`. Default: false. */
  helm?: boolean | HelmOptions;
  /** Whether to use this thread's cache of parsed files, which notices changes. Default: true. */
  cache?: boolean;
  /** Called for deprecated fields, unused vars and the like. */
  onWarning?: (message: string) => void;
  /** Called with the real path of each file on disk that the build uses. */
  onRead?: (path: string) => void;
}
