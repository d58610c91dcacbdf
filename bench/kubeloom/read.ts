import { controller, defineOperator } from 'kubeloom';
import { tallied, Widget } from './common.ts';

const widgets = controller('widget')
  .for(Widget)
  .setup(tallied)
  .reconcile((widget, { deps: tally }) => tally.observe(widget.spec));

export default defineOperator(import.meta.url, { controllers: [widgets] });
