import { Manager, shutdownSignal } from 'kubeloom/manager';
import operator from './operator.ts';

await new Manager(operator, { leaderElection: { id: 'website-operator' } }).run(shutdownSignal());
