import tseslint from "typescript-eslint";

export default tseslint.config({ ignores: ["gen"] }, tseslint.configs.strict);
