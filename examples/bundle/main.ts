import { Manager, shutdownSignal } from 'kubeloom/manager';
import operator from './operator.ts';

const { BUNDLE_VOLUME = '/manifests', BUNDLE_TRUSTED_NAMESPACES = '' } = process.env;
const config = { volume: BUNDLE_VOLUME, trustedNamespaces: BUNDLE_TRUSTED_NAMESPACES.split(',') };

await new Manager(operator, { config, leaderElection: { id: 'bundle-operator' } }).run(shutdownSignal());
