export type SupervisorCommand =
  | { type: 'start'; id: number; file: string; args: string[]; env: NodeJS.ProcessEnv }
  | { type: 'kill'; id: number; signal: NodeJS.Signals };

export type SupervisorReport =
  | { type: 'ready'; failure?: string }
  | { type: 'exit'; id: number; code: number | null; output: string };
