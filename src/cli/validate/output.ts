import type { InputResult, PlacedFinding } from '../../manifests/schema/validation/input-job.ts';
import { count } from '../../manifests/schema/validation/report.ts';
import { mergeUnchecked, type Unchecked } from '../../manifests/schema/validation/validator.ts';
import { printable } from '../printable.ts';

/** What `--output json` prints. */
export interface Summary {
  valid: boolean;
  objects: number;
  skipped: number;
  findings: PlacedFinding[];
  unchecked: Unchecked[];
}

export function summarise(results: InputResult[]): Summary {
  const findings = results.flatMap((result) =>
    result.findings
      .toSorted((a, b) => a.at[0] - b.at[0] || a.at[1] - b.at[1] || a.finding.line - b.finding.line)
      .map(({ finding }) => finding),
  );
  return {
    valid: findings.length === 0,
    objects: results.reduce((sum, result) => sum + result.objects, 0),
    skipped: results.reduce((sum, result) => sum + result.skipped, 0),
    findings,
    unchecked: mergeUnchecked(results.flatMap((result) => result.unchecked)),
  };
}

function describe({ file, line, object, path, message, suggestion, kustomization }: PlacedFinding): string {
  const what = `${object && `${object}: `}${path && `${path} `}${message}`;
  const built = kustomization === undefined ? '' : ` (in the build of ${kustomization})`;
  return `${printable(`${file}:${line}: ${what}${suggestion ? `; did you mean "${suggestion}"?` : ''}${built}`)}\n`;
}

export const formatFindings = ({ findings }: Summary): string => findings.map(describe).join('');

const UNCHECKED: Record<Unchecked['code'], string> = {
  NO_SCHEMA: 'objects that have no schema',
  CEL_RULES: 'CEL rules',
  BUILT_IN_RULES: "the server's own rules for built-in kinds",
  DRY_RUN: 'dry runs that need a CRD or a namespace of the input to exist first',
};

export function formatClosing({ objects, skipped, findings, unchecked }: Summary): string {
  const lines = [
    `${count(objects, 'object')} checked: ${findings.length > 0 ? count(findings.length, 'finding') : 'no findings'}.`,
  ];
  for (const [code, what] of Object.entries(UNCHECKED)) {
    const kinds = [...new Set(unchecked.filter((entry) => entry.code === code).map(({ kind }) => kind))];
    const named = `${kinds.slice(0, 5).join(', ')}${kinds.length > 5 ? ` and ${kinds.length - 5} more` : ''}`;
    if (kinds.length > 0) lines.push(`Not checked: ${what} (${printable(named)}).`);
  }
  if (skipped > 0) lines.push(`Skipped: ${count(skipped, 'document')} without an apiVersion and kind of Kubernetes.`);
  if (findings.some(({ code, path }) => code === 'NO_SCHEMA' && path === 'kind')) {
    lines.push(
      'Give missing schemas with --crds or --from-cluster, or let such objects pass with --allow-missing-schemas.',
    );
  }
  return `${lines.join('\n')}\n`;
}
