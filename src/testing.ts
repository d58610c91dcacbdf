export { startCluster, type Cluster, type ClusterOptions } from './testing/cluster.ts';
