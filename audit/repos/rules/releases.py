"""What is known of libraries' releases: what each removed, and for which Pythons it was built."""

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

# A distribution, the release, the module, the names in it that are gone, and what to use.
_REMOVED = """
numpy | 1.24 | numpy | float int complex object str | the built-in type of that name
numpy | 1.23 | numpy | asscalar alen | .item() and len()
numpy | 2.0 | numpy | float_ complex_ unicode_ string_ Inf Infinity infty NINF PINF NaN NAN | np.float64, np.inf, np.nan
numpy | 2.0 | numpy | product cumproduct alltrue sometrue | np.prod, np.cumprod, np.all and np.any
numpy | 2.0 | numpy | round_ asfarray mat msort | np.round, np.asarray, np.asmatrix and np.sort
numpy | 2.4 | numpy | trapz in1d | np.trapezoid and np.isin
scipy | 1.3 | scipy.misc | imread imsave imresize imrotate toimage fromimage bytescale | imageio or Pillow
scipy | 1.3 | scipy.misc | logsumexp comb factorial | scipy.special
scipy | 1.3 | scipy.ndimage | imread | imageio
scipy | 1.8 | scipy.sparse.linalg.eigen | arpack | scipy.sparse.linalg.eigsh
scipy | 1.12 | scipy | interp array zeros ones mean sqrt log exp dot | the same function of NumPy
scipy | 1.13 | scipy.signal | gaussian hann hamming | scipy.signal.windows
scipy | 1.14 | scipy.integrate | simps trapz cumtrapz | simpson, trapezoid and cumulative_trapezoid
scipy | 1.12 | scipy.stats | binom_test | scipy.stats.binomtest
scikit-learn | 0.20 | sklearn | cross_validation grid_search learning_curve | sklearn.model_selection
scikit-learn | 0.23 | sklearn.externals | joblib six | the package of that name
scikit-learn | 0.23 | sklearn.utils | linear_assignment_ | scipy.optimize.linear_sum_assignment
scikit-learn | 0.22 | sklearn.preprocessing | Imputer | sklearn.impute.SimpleImputer
scikit-learn | 0.22 | sklearn.datasets | fetch_mldata | fetch_openml
scikit-learn | 0.23 | sklearn.metrics | jaccard_similarity_score | jaccard_score
scikit-learn | 0.24 | sklearn | datasets.base datasets.samples_generator metrics.ranking | the parent package
scikit-learn | 0.24 | sklearn | linear_model.logistic neighbors.kde manifold.t_sne ensemble.forest | the parent package
scikit-learn | 0.24 | sklearn.utils | testing | numpy.testing
scikit-learn | 1.2 | sklearn.datasets | load_boston | another data set
scikit-learn | 1.2 | sklearn.metrics | plot_confusion_matrix plot_roc_curve | the Display classes
scikit-image | 0.18 | skimage.measure | compare_ssim compare_psnr compare_mse compare_nrmse | skimage.metrics
scikit-image | 0.19 | skimage.measure | marching_cubes_lewiner marching_cubes_classic | marching_cubes
scikit-image | 0.19 | skimage.draw | circle | skimage.draw.disk
scikit-image | 0.20 | skimage.feature | greycomatrix | graycomatrix
pandas | 1.0 | pandas | rolling_mean ewma read_msgpack | .rolling(), .ewm() and Parquet
pandas | 2.0 | pandas | Int64Index Float64Index np datetime | pd.Index, numpy and datetime
networkx | 3.0 | networkx | from_numpy_matrix to_numpy_matrix | the _array functions
networkx | 3.0 | networkx | from_scipy_sparse_matrix to_scipy_sparse_matrix | the _array functions
networkx | 3.0 | networkx | read_gpickle write_gpickle info | pickle and str()
networkx | 2.4 | networkx | connected_component_subgraphs | connected_components with subgraph
pillow | 10.0 | PIL.Image | ANTIALIAS LINEAR CUBIC | Image.LANCZOS, BILINEAR and BICUBIC
matplotlib | 3.1 | matplotlib.mlab | normpdf bivariate_normal griddata | scipy.stats and scipy.interpolate
torch | 2.0 | torch | _six | collections.abc, str and torch.inf
torch | 1.8 | torch | rfft irfft ifft | torch.fft
torch | 1.13 | torch | eig solve lstsq matrix_rank | torch.linalg
torch | 2.0 | torch | symeig | torch.linalg.eigh
torch | 1.0 | torch.utils | ffi serialization.load_lua | C++ extensions, and the torchfile package
torch | 1.9 | torch.autograd.gradcheck | zero_gradients | x.grad = None
torchvision | 0.12 | torchvision.transforms | Scale RandomSizedCrop | Resize and RandomResizedCrop
torchvision | 0.17 | torchvision.transforms | functional_tensor | torchvision.transforms.functional
torchvision | 0.11 | torchvision.models | utils | torch.hub.load_state_dict_from_url
torchvision | 0.15 | torchvision.models.resnet | model_urls | the weights' enumerations
torchtext | 0.9 | torchtext.data | Field LabelField BucketIterator Iterator TabularDataset | a DataLoader
torchtext | 0.12 | torchtext | legacy | a DataLoader
tensorflow | 2.0 | tensorflow | contrib examples.tutorials | Keras, or tf_slim
tensorflow | 2.0 | tensorflow | Session InteractiveSession | tf.compat.v1
tensorflow | 2.0 | tensorflow | placeholder placeholder_with_default sparse_placeholder | tf.compat.v1
tensorflow | 2.0 | tensorflow | set_random_seed get_variable variable_scope | tf.compat.v1
tensorflow | 2.0 | tensorflow | global_variables_initializer app flags | tf.compat.v1
tensorflow | 2.0 | tensorflow | ConfigProto GPUOptions | tf.compat.v1
tensorflow | 2.0 | tensorflow | reset_default_graph get_default_graph trainable_variables | tf.compat.v1
tensorflow | 2.0 | tensorflow | random_normal random_uniform truncated_normal log | tf.compat.v1
tensorflow | 2.0 | tensorflow | to_float assign layers logging | tf.compat.v1
tensorflow | 2.0 | tensorflow | gfile GraphKeys get_collection | tf.compat.v1
tensorflow | 2.0 | tensorflow | py_func python_io Summary summary.FileWriter | tf.compat.v1
tensorflow | 2.0 | tensorflow | nn.rnn_cell nn.dynamic_rnn sparse_tensor_dense_matmul | tf.compat.v1
tensorflow | 2.0 | tensorflow.train | AdamOptimizer GradientDescentOptimizer | tf.compat.v1
tensorflow | 2.0 | tensorflow.train | MomentumOptimizer RMSPropOptimizer Saver | tf.compat.v1
keras | 2.13 | keras | engine layers.core layers.convolutional utils.np_utils | keras.layers and keras.utils
keras | 2.9 | keras.layers | recurrent merge advanced_activations wrappers | keras.layers
transformers | 4.0 | transformers | modeling_bert tokenization_bert | transformers.models
transformers | 4.0 | transformers | modeling_roberta modeling_gpt2 configuration_bert | transformers.models
transformers | 4.50 | transformers | AdamW | torch.optim.AdamW
datasets | 3.0 | datasets | load_metric | the evaluate package
pytorch-lightning | 1.5 | pytorch_lightning | metrics | torchmetrics
pytorch-lightning | 2.0 | pytorch_lightning.utilities | distributed | utilities.rank_zero
pytorch-lightning | 2.0 | pytorch_lightning.utilities.seed | seed_everything | pytorch_lightning.seed_everything
huggingface-hub | 0.26 | huggingface_hub | cached_download | hf_hub_download
timm | 0.9 | timm.models.layers | helpers | timm.layers
mmcv | 2.0 | mmcv | runner parallel Config | mmengine
jax | 0.3.2 | jax.ops | index_update index_add index | x.at[...]
jax | 0.6 | jax | tree_map tree_leaves tree_flatten tree_unflatten | jax.tree
gym | 0.23 | gym.wrappers | Monitor | RecordVideo
python | 3.8 | time | clock | time.perf_counter
python | 3.9 | fractions | gcd | math.gcd
python | 3.10 | collections | Iterable Mapping MutableMapping Sequence | collections.abc
python | 3.10 | collections | Callable Iterator Hashable MutableSet | collections.abc
python | 3.11 | inspect | getargspec | inspect.getfullargspec
python | 3.12 | | imp | importlib
"""
REMOVED = {
    f"{module}.{name}".lstrip("."): (distribution, Version(release), instead)
    for distribution, release, module, names, instead in (
        map(str.strip, row.split("|")) for row in _REMOVED.split("\n")[1:-1]
    )
    for name in names.split()
}
"""By dotted name."""
REMOVED_KEYWORDS = {
    ("timm", "qk_scale"): (("Block", "Attention", "VisionTransformer"), "0.4.12"),
    ("sklearn", "normalize"): (("LinearRegression", "Ridge", "Lasso", "ElasticNet"), "1.2"),
    ("sklearn", "sparse"): (("OneHotEncoder",), "1.4"),
    ("sklearn", "n_jobs"): (("KMeans",), "1.0"),
    ("sklearn", "affinity"): (("AgglomerativeClustering",), "1.4"),
    ("pandas", "error_bad_lines"): (("read_csv", "read_table"), "2.0"),
    ("pandas", "squeeze"): (("read_csv", "read_table"), "2.0"),
    ("numpy", "normed"): (("histogram", "histogram2d"), "1.24"),
    ("matplotlib", "normed"): (("hist",), "3.2"),
    ("torch", "verbose"): (("ReduceLROnPlateau", "StepLR", "MultiStepLR", "CosineAnnealingLR"), "2.7"),
    ("pytorch_lightning", "gpus"): (("Trainer",), "2.0"),
    ("pytorch_lightning", "resume_from_checkpoint"): (("Trainer",), "2.0"),
    ("gensim", "size"): (("Word2Vec", "FastText"), "4.0"),
    ("gensim", "iter"): (("Word2Vec", "FastText"), "4.0"),
    ("keras", "lr"): (("Adam", "SGD", "RMSprop"), "3.0"),
    ("transformers", "evaluation_strategy"): (("TrainingArguments", "Seq2SeqTrainingArguments"), "4.51"),
}
"""For a package and a keyword, what took it, and the release that no longer does."""

OLDEST_PYTHON = 10
"""The minor version of the oldest Python 3 that people can be expected to have."""
# The first release with wheels for Python 3.7, 3.8 and so on. Building these from source mostly fails.
_FIRST_WHEELS = {
    "numpy": "1.14.5 1.17.3 1.19.3 1.21.2 1.23.2 1.26.0 2.1.0",
    "scipy": "1.1.0 1.3.2 1.5.4 1.7.2 1.9.2 1.11.2 1.14.1",
    "pandas": "0.23.2 0.25.2 1.1.3 1.3.3 1.5.0 2.1.1 2.2.3",
    "scikit-learn": "0.19.2 0.22 0.24.0 1.0.2 1.1.3 1.3.1 1.5.2",
    "torch": "0.4.1 1.4.0 1.7.1 1.11.0 1.13.0 2.2.0 2.5.0",
    "torchvision": "0 0.5.0 0.8.2 0.12.0 0.15.0 0.17.0 0.21.0",
    "networkx": "0 0 2.4",  # Earlier releases install, and then fail to import.
    "tensorflow": "1.13.1 2.2.0 2.5.0 2.8.0 2.12.0 2.16.1 2.20.0",
    "tensorflow-gpu": "1.13.1 2.2.0 2.5.0 2.8.0 2.12.0 2.16.1",
}
# The first release that needs a later Python than 3.6, 3.7 and 3.8.
_DROPPED = {
    "numpy": "1.20 1.22 1.25",
    "scipy": "1.6 1.8 1.11",
    "pandas": "1.2 1.4 2.1",
    "scikit-learn": "1.0 1.1 1.4",
    "scikit-image": "0.18 0.20 0.22",
    "networkx": "2.6 2.7 3.2",
    "pillow": "9.0 10.0 11.0",
    "torch": "1.11 2.0 2.5",
    "torchvision": "0.12 0.15 0.20",
    "transformers": "4.19 4.31 4.47",
}


def admits_from(versions: SpecifierSet, release: Version) -> bool:
    """Whether some version at or after this release is admitted."""
    for each in versions:
        try:
            bound = Version(each.version.removesuffix(".*"))
        except InvalidVersion:
            continue
        if each.operator == "~=" or (each.operator == "==" and each.version.endswith("*")):
            series = bound.release[:-1] if each.operator == "~=" else bound.release
            if series < (*release.release, 0, 0)[: len(series)]:
                return False
        elif (each.operator == "<" and bound <= release) or (each.operator in ("==", "===", "<=") and bound < release):
            return False
    return True


def last_python(name: str, versions: SpecifierSet) -> int | None:
    """The minor version of the last Python 3 for which an admitted release has wheels, if that is known."""
    firsts = enumerate(_FIRST_WHEELS.get(name, "").split(), 7)
    return next((minor - 1 for minor, first in firsts if not admits_from(versions, Version(first))), None)


def runs_on(name: str, release: Version, python: int) -> bool:
    """Whether this release can be had for Python 3 of this minor version."""
    if name == "python":
        return release.minor <= python
    dropped = _DROPPED.get(name, "").split()[max(python - 6, 0) :]
    return not dropped or release < Version(dropped[0])
