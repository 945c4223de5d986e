// Otherwise Next.js takes the repository's package-lock.json as the root of a workspace.
export default { turbopack: { root: import.meta.dirname } };
