// The forms of name that Kubernetes has. Each test takes any value, since options may come from JavaScript or a file.
const LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';

const form = (pattern: string, maxLength: number): ((name: unknown) => boolean) => {
  const whole = new RegExp(`^${pattern}$`);
  return (name) => typeof name === 'string' && name.length <= maxLength && whole.test(name);
};

/** Such as a namespace. */
export const isDnsLabel = form(LABEL, 63);
/** A DNS label that starts with a letter, such as a version, a plural or a Service. */
export const isLetterLabel = form(`(?=[a-z])${LABEL}`, 63);
/** Such as an API group, or the name of most objects. */
export const isDnsSubdomain = form(`${LABEL}(?:\\.${LABEL})*`, 253);

/** A CRD in one of these groups needs the Kubernetes project's approval. */
export const isKubernetesGroup = (group: string): boolean => /(^|\.)(k8s|kubernetes)\.io$/.test(group);
