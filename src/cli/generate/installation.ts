import type { Placement } from '../placement.ts';

/** How and where an operator is deployed. */
export interface Installation {
  /** Of the Deployment, its ServiceAccount, its roles and its Lease. */
  name: string;
  namespace: string;
  image: string;
  replicas: number;
  cpus: number;
  placement: Placement;
  certManager: boolean;
}

export const labelsOf = ({ name }: Installation): Record<string, string> => ({ 'app.kubernetes.io/name': name });
