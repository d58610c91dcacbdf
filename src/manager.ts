export { type ClientOptions, createClient, type StandaloneClient } from './main/credentials/create-client.ts';
export { Manager } from './main/manager/manager.ts';
export type { ManagerOptions, WatchOptions } from './main/manager/options.ts';
export type { Runnable, RunnableContext } from './main/manager/runnables.ts';
export { shutdownSignal } from './main/manager/shutdown-signal.ts';
export type { ManagerStats } from './main/manager/stats.ts';
export type { LeaderElectionOptions, ShardingOptions } from './main/election/options.ts';
export type { WebhookOptions } from './main/webhook/options.ts';
