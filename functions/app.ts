import processors, { migrations, onFailure, workflows } from "./processors/index.js";
import { registerFunctions } from "./register.js";

registerFunctions({ processors, workflows, migrations, onFailure });
