import { defineConfig } from 'vitest/config';
import { heavyTests } from './test/support/quick-tier.ts';

export default defineConfig(({ mode }) => ({
  test: {
    include: ['test/**/*.test.ts'],
    setupFiles: 'test/support/setup.ts',
    // Many tests start real processes and databases, on machines with as few as two cores.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: '100%',
    ...(mode === 'quick' ? { exclude: heavyTests() } : { globalSetup: 'test/support/global-setup.ts' }),
  },
}));
