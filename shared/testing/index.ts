/// <reference lib="es2022" preserve="true" />

export { type ContractCheck, contractChecks } from "./contract/checks.js";
export type { Contract, Sample, Setting, SinkContract, SourceContract, StepsContract } from "./contract/contract.js";
export { type RunProcessorOptions, type RunProcessorResult, runProcessor } from "./run-processor.js";
