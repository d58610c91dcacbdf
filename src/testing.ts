export { startCluster, type Cluster, type ClusterOptions } from './testing/cluster.ts';
export {
  type LogLine,
  type OperatorUnderTest,
  testOperator,
  type TestOperatorOptions,
} from './testing/test-operator.ts';
