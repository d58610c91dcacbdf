import { expect, test } from 'vitest';
import { tempProject, typeErrors } from '../support/project.ts';

const PROGRAM = `
import { type Condition, defineResource, type Draft, type ObjectOf, type Unstructured } from 'kubeloom';
import { Deployment, type NetworkPolicy, type Pod } from 'kubeloom/kinds';
import { z } from 'zod';

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;
const same = <_ extends true>(): void => {};
const names = { group: 'example.com', version: 'v1', kind: 'Website', plural: 'websites' };

const Website = defineResource({ ...names, spec: z.object({ replicas: z.int().default(1) }), status: z.object({ url: z.string() }) });
type Website = ObjectOf<typeof Website>;
same<Same<Website['spec'], { replicas: number }>>();
same<Same<Website['status'], { url?: string; conditions?: Condition[] } | undefined>>();
same<Same<Website['metadata']['namespace'], string>>();

const Zone = defineResource({ ...names, scope: 'Cluster', spec: z.object({}) });
same<Same<keyof ObjectOf<typeof Zone>, 'apiVersion' | 'kind' | 'metadata' | 'spec'>>();
same<Same<ObjectOf<typeof Zone>['metadata']['namespace'], string | undefined>>();

const Theirs = defineResource<{ spec: { size: number } }>(names);
same<Same<ObjectOf<typeof Theirs>['spec']['size'], number>>();
same<Same<ObjectOf<typeof Theirs>['metadata']['uid'], string>>();
const Untyped = defineResource(names);
same<Same<ObjectOf<typeof Untyped>, Unstructured>>();
// @ts-expect-error
defineResource({ group: 'a.b', version: 'v1', kind: 'A', plural: 'as', spec: z.object({}), shortnames: [] });

same<Same<ObjectOf<typeof Deployment>, Deployment>>();
same<Same<Pod['spec']['terminationGracePeriodSeconds'], number | undefined>>();
same<Same<NonNullable<Pod['status']>['startTime'], string | undefined>>();
export const untyped = (deployment: Deployment): Unstructured => deployment;
export const policy: Draft<NetworkPolicy> = { spec: { ingress: [{ from: [{}], ports: [{ port: 'http' }, { port: 80 }] }] } };
// @ts-expect-error
export const misspelt: Draft<Deployment> = { spec: { replica: 1 } };
`;

test('the types of defined, named and built-in kinds are exact', async () => {
  expect(await typeErrors(tempProject({ 'program.ts': PROGRAM }))).toBe('');
});
