/** What `report --section` and the viewer's tables offer, in their order. */

import { findingsSection } from '../advice/finding.ts';
import { linesSection } from '../attribution/lines-section.ts';
import { programsSection } from '../build/programs.ts';
import { apiSection } from '../calls/summaries.ts';
import { collectivesSection } from '../collectives/section.ts';
import { originsSection } from '../host/origins.ts';
import { hostSection } from '../host/section.ts';
import { kernelsSection, limitersSection, metricsSection, variantsSection } from '../kernels/sections.ts';
import { memorySection } from '../memory/allocations.ts';
import { transfersSection } from '../memory/transfers.ts';
import { modulesSection } from '../operators/modules-section.ts';
import { operatorsSection } from '../operators/operators-section.ts';
import { rangesSection } from '../ranges/ranges.ts';
import { scopesSection } from '../ranges/scopes.ts';
import { ranksSection } from '../ranks/section.ts';
import { stepsSection } from '../steps/section.ts';
import { stuckSection } from '../stuck/section.ts';
import { devicesSection } from '../utilization/devices.ts';
import { gapsSection } from '../utilization/gaps.ts';
import { phasesSection } from '../utilization/phases.ts';
import { streamsSection } from '../utilization/streams.ts';
import type { Section } from './section.ts';

export const SECTIONS: Record<string, Section> = {
  kernels: kernelsSection,
  variants: variantsSection,
  lines: linesSection,
  findings: findingsSection,
  limits: limitersSection,
  metrics: metricsSection,
  copies: transfersSection,
  api: apiSection,
  ranges: rangesSection,
  scopes: scopesSection,
  operators: operatorsSection,
  modules: modulesSection,
  origins: originsSection,
  gaps: gapsSection,
  host: hostSection,
  memory: memorySection,
  devices: devicesSection,
  streams: streamsSection,
  ranks: ranksSection,
  collectives: collectivesSection,
  phases: phasesSection,
  steps: stepsSection,
  programs: programsSection,
  stuck: stuckSection,
};
