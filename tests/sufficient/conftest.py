"""Every kind of `data=`, as a function that puts a Polars frame there."""

import os
import sys
from itertools import count
from uuid import uuid4

import duckdb
import polars as pl
import pytest

IN_MEMORY = ["pandas", "polars", "arrow"]
LOCAL = ["lazy", "duckdb", "parquet", "sqlite"]
REMOTE = [pytest.param(name, marks=pytest.mark.engines) for name in ("spark", "postgres")]


@pytest.fixture(scope="session")
def spark():
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", SPARK_SCALA_VERSION="2.13", PYSPARK_PYTHON=sys.executable
    )
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.ansi.enabled": "true",
        "spark.sql.session.timeZone": "Asia/Tokyo",
    }
    master = os.environ.get("RAIFFA_TEST_SPARK", "local-cluster[2,1,1024]")
    with SparkSession.builder.master(master).config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture(scope="session")
def postgres():
    server = pytest.importorskip("ibis").connect(os.environ["RAIFFA_TEST_POSTGRES"])
    yield server
    server.disconnect()


@pytest.fixture(scope="session")
def sqlite():
    return pytest.importorskip("ibis").sqlite.connect()


@pytest.fixture(scope="session")
def tokyo():
    """A DuckDB session whose zone is not UTC."""
    return duckdb.connect().execute("SET TimeZone = 'Asia/Tokyo'")


@pytest.fixture(params=[*IN_MEMORY, *LOCAL, *REMOTE])
def engine(request):
    return request.param


@pytest.fixture
def upload(request, engine, tmp_path):
    paths = (tmp_path / f"{number}.{engine}" for number in count())

    def to_file(frame):
        getattr(frame, f"write_{engine}")(path := next(paths))
        return path

    def to_database(frame):
        """Row by row, as Ibis's own upload turns NaN into null."""
        import ibis

        server, name = request.getfixturevalue(engine), f"t{uuid4().hex}"
        durations = [column for column, held in frame.schema.items() if held == pl.Duration]
        schema = dict(ibis.Schema.from_polars(frame.schema))
        table = server.create_table(name, schema=schema | dict.fromkeys(durations, "interval('s')"))
        slots = ", ".join(["?" if engine == "sqlite" else "%s"] * frame.width)
        rows = frame.rows()
        if engine == "sqlite":
            rows = [[str(x) if hasattr(x, "isoformat") else x for x in row] for row in rows]
        server.con.cursor().executemany(f"INSERT INTO {name} VALUES ({slots})", rows)
        server.con.commit()
        return table

    def to_spark(frame):
        from pyspark.sql.pandas.types import from_arrow_schema

        rows = frame.to_arrow()
        schema = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
        return request.getfixturevalue("spark").createDataFrame(rows, schema).repartition(2)

    return {
        "pandas": lambda frame: frame.to_pandas(),
        "polars": lambda frame: frame,
        "arrow": lambda frame: frame.to_arrow(),
        "lazy": lambda frame: frame.lazy(),
        "duckdb": lambda frame: request.getfixturevalue("tokyo").from_arrow(frame.to_arrow()),
        "parquet": to_file,
        "csv": to_file,
        "sqlite": to_database,
        "postgres": to_database,
        "spark": to_spark,
    }[engine]
