import tseslint from "typescript-eslint";

export default tseslint.config({ ignores: ["**/gen", "**/dist", "python"] }, tseslint.configs.strict);
