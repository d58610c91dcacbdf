/**
 * Hides the passwords and tokens of any URLs in a message: their user part, and query values other than a ref. A URL
 * that was taken for a path has only one slash left.
 */
export const redactUrls = (text: string): string =>
  text
    .replace(/\b((?:https?|oci):\/\/?)[^\s/]*@/gi, '$1***@')
    .replace(/\b(?:https?|oci):\/[^\s'"]+/gi, (url) =>
      url.replace(/([?&](?!(?:ref|version|timeout|submodules)=)[^?&=]*=)[^&]*/g, '$1***'),
    );
