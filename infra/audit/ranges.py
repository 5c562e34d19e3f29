"""Runs the Great Expectations suites. Slow to import."""

from collections.abc import Iterator

import great_expectations as gx
import numpy as np
from great_expectations.data_context.types.base import DataContextConfig, InMemoryStoreBackendDefaults

from agefm.infra.audit.rules import findings
from agefm.infra.dest.batch import ManifestBatch, Rows
from agefm.schemas.audit import Finding
from agefm.schemas.suites import suites
from agefm_core.results import DETAIL, GUARD


class RangeChecks:
    def __init__(self) -> None:
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars={"globally": False},  # type: ignore[arg-type]
            analytics_enabled=False,
        )
        asset = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("manifest").add_dataframe_asset("rows")
        self._frames = asset.add_batch_definition_whole_dataframe("batch")
        self._suites = suites()

    def check(self, batch: ManifestBatch) -> Iterator[Finding]:
        for table, suite in self._suites.items():
            if rows := getattr(batch, table):
                yield from self._validate(table, rows, suite)

    def _validate(self, table: str, rows: Rows, suite: gx.ExpectationSuite) -> Iterator[Finding]:
        columns = {expectation.configuration.kwargs["column"] for expectation in suite.expectations}
        frame = self._frames.get_batch({"dataframe": rows.table.select(sorted(columns)).to_pandas()})
        # Listing the rows costs more than counting them, so it is asked only of what failed.
        if frame.validate(suite, result_format="BOOLEAN_ONLY").success:
            return
        for result in frame.validate(suite, result_format="COMPLETE").results:
            if not result.success and (expected := result.expectation_config):
                broken, column = np.zeros(len(rows), bool), expected.kwargs["column"]
                broken[result.result["unexpected_index_list"]] = True
                if column == "original_similarity":  # these two scores are no similarities, and have no bound
                    broken &= ~(rows.is_("recogniser", GUARD) | rows.is_("recogniser", DETAIL))
                detail = f"{table}.{column} is {{{column}}}, and must be {expected.description}"
                yield from findings("ranges", (rows, broken, detail))
