import { controller, defineOperator } from 'kubeloom';
import { Pod } from 'kubeloom/kinds';
import { podDigest, podIndex } from '../inputs/pod.ts';
import { tallied } from './common.ts';

const pods = controller('pod')
  .for(Pod)
  .setup(tallied)
  .reconcile((pod, { deps: tally }) => {
    tally.count();
    tally.mark('done', podIndex(pod), podDigest(pod));
  });

export default defineOperator(import.meta.url, { controllers: [pods] });
