from dfeatsel.engines.registry import prepare_fast_engine

prepare_streaming_engine = prepare_fast_engine
