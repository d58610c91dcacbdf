/** Hides the passwords and tokens of any URLs in a message: their user part, and query values other than a ref. */
export const redactUrls = (text: string): string =>
  text.replace(/\b(?:https?|oci):\/\/[^\s'"]+/gi, (url) =>
    url.replace(/\/\/[^/]*@/, '//***@').replace(/([?&](?!(?:ref|version|timeout|submodules)=)[^?&=]*=)[^&]*/g, '$1***'),
  );
