export * from './kinds/generated/kinds.ts';
